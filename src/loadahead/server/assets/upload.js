const getElement = (id) => document.getElementById(id);
const config = JSON.parse(getElement("config").textContent);
const POLL_INTERVAL_MS = 300;
const HORIZON_DAYS = [1, 2, 3, 7, 14];
const ENCODINGS = ["utf-8", "gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "cp1252"];
const UPLOAD_FIELDS = ["load", "weather"];

// For each read option that the files left ambiguous: its choices, and the user's answer.
let questions = {};
// Only the latest submission may show its result.
let latestSubmission = 0;

const getText = (key, fallback = key) => config.catalogs[getElement("lang").value][key] ?? fallback;
const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Replace the options of `select` by [value, text] `pairs`, retaining the selection if possible. */
function setOptions(select, pairs) {
  const selected = select.value;
  select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
  if (pairs.some(([value]) => value === selected)) select.value = selected;
}

function renderControls() {
  const lang = (document.documentElement.lang = getElement("lang").value);
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = getText(node.dataset.text);
  const countryNames = new Intl.DisplayNames([lang], { type: "region" });
  const countries = Object.keys(config.countries).map((code) => [code, countryNames.of(code)]);
  countries.sort((a, b) => a[1].localeCompare(b[1], lang));
  const defaults = [["", getText("timezone_country")], ["none", getText("no_country")]];
  setOptions(getElement("country"), [...defaults, ...countries]);
  const regions = config.countries[getElement("country").value] ?? [];
  setOptions(getElement("region"), [["", getText("no_region")], ...regions.map((code) => [code, code])]);
  getElement("region-row").hidden = !regions.length;
  const timezones = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];
  for (const id of ["timezone", "weather-timezone"]) {
    setOptions(getElement(id), [["", getText("no_timezone")], ...timezones.map((name) => [name, name])]);
  }
  getElement("weather-timezone-row").hidden = !getElement("weather").files.length;
  const formatHorizon = (days) => getText(days > 1 ? "days" : "day").replace("{count}", days);
  setOptions(getElement("horizon"), HORIZON_DAYS.map((days) => [`${days}d`, formatHorizon(days)]));
  setOptions(getElement("model"), ["auto", "linear"].map((name) => [name, getText(`model_${name}`)]));
  for (const field of UPLOAD_FIELDS) {
    const names = [...getElement(field).files].map((file) => file.name).join(", ");
    getElement(`${field}-names`).textContent = names || getText(`${field}_hint`);
  }
  getElement("questions").replaceChildren(...Object.entries(questions).map(createQuestionControl));
}

function createQuestionControl([keyword, question]) {
  const choices = keyword === "encoding" ? ENCODINGS : question.choices;
  const input = createElement(choices.length ? "select" : "input", { id: `answer-${keyword}` });
  const pairs = choices.map((choice) => [String(choice), getText(`${keyword}_${choice}`, choice)]);
  if (keyword === "load" && choices.length > 1) pairs.push(["*", getText("controls.choice.load.*")]);
  if (choices.length) setOptions(input, [["", getText("choose")], ...pairs]);
  input.value = question.answer;
  input.onchange = () => {
    question.answer = input.value;
    submitJob(false);
  };
  const label = createElement("label", { className: question.answer ? "" : "unanswered" });
  label.append(createElement("span", { textContent: getText(`controls.label.${keyword}`) }), input);
  return label;
}

/** Return the controls' values as the server's JobSettings. */
function collectSettings(shouldForecast) {
  const country = [getElement("country").value, getElement("region").value].filter(Boolean).join("-");
  const answers = Object.entries(questions).map(([keyword, { answer, choices }]) => [keyword, answer === "*" ? choices : answer]);
  const timezones = [["timezone", getElement("timezone").value], ["weather_timezone", getElement("weather-timezone").value]];
  const options = [...answers, ["country", country], ...timezones];
  const limit = getElement("limit").value;
  return {
    read_options: Object.fromEntries(options.filter(([, value]) => value)),
    forecast: shouldForecast,
    horizon: getElement("horizon").value,
    model: getElement("model").value,
    limit: limit === "" ? null : Number(limit),
    lang: getElement("lang").value,
  };
}

async function sendRequest(path, options) {
  const token = getElement("token").value;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => null);
  if (response?.ok) return response;
  if (response?.status === 401) getElement("token-row").hidden = false;
  const key = { 401: "need_token", 413: "too_large", 429: "busy", undefined: "unreachable" }[response?.status];
  throw new Error(key ? getText(key) : (await response.json()).detail);
}

/** Poll until the job is done, and return its status; or return nothing if it is superseded. */
async function waitForJob(job, submission) {
  while (submission === latestSubmission) {
    const status = await (await sendRequest(`jobs/${job}`)).json();
    if (status.stage === "done") return status;
    showProgress(status);
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

function showProgress({ stage, finished, total }) {
  getElement("stage").textContent = getText(stage) + (total > 1 ? ` ${finished} / ${total}` : "");
  if (total > 1) getElement("progress").value = finished / total;
  else getElement("progress").removeAttribute("value");
}

function showError(message) {
  const alert = getElement("error");
  alert.hidden = !message;
  alert.firstElementChild.textContent = message ?? "";
  if (message) alert.scrollIntoView({ block: "nearest" });
}

async function submitJob(shouldForecast) {
  const submission = ++latestSubmission;
  const form = new FormData();
  renderControls();
  showError();
  getElement("result").hidden = getElement("working").hidden = true;
  getElement("reading").hidden ||= !shouldForecast;
  if (!getElement("load").files.length) return;
  for (const field of UPLOAD_FIELDS) for (const file of getElement(field).files) form.append(field, file);
  const byteCount = [...form.values()].reduce((sum, file) => sum + file.size, 0);
  if (byteCount > config.maxBytes) return showError(getText("too_large"));
  form.append("settings", JSON.stringify(collectSettings(shouldForecast)));
  getElement("submit").disabled = true;
  getElement("working").hidden = false;
  showProgress({ stage: "sending" });
  try {
    const { job } = await (await sendRequest("jobs", { method: "POST", body: form })).json();
    const status = await waitForJob(job, submission);
    if (submission === latestSubmission) await showResult(job, submission, status);
  } catch (error) {
    if (submission === latestSubmission) showError(error.message);
  }
  if (submission !== latestSubmission) return;
  getElement("submit").disabled = false;
  getElement("working").hidden = true;
}

async function showResult(job, submission, { error, question, summary, isFleet, sheets }) {
  getElement("timezone-row").className = question?.keyword === "timezone" ? "unanswered" : "";
  if (question && question.keyword !== "timezone") {
    questions[question.keyword] = { choices: question.choices, answer: "" };
    renderControls();
  }
  showError(error);
  if (!summary) return;
  getElement("summary").replaceChildren(...summary.map((textContent) => createElement("li", { textContent })));
  getElement("reading").hidden = false;
  getElement("limit-row").hidden = isFleet;
  if (!sheets) return;
  const srcdoc = await (await sendRequest(`jobs/${job}/report.html`)).text();
  if (submission !== latestSubmission) return;
  const buttons = [...sheets, "report.html"].map((file, index) => createDownloadButton(job, file, index === 0));
  getElement("downloads").replaceChildren(...buttons);
  getElement("result").hidden = false;
  // Chromium does not paint a sandboxed iframe that loads a new document after it was hidden.
  getElement("report").replaceWith(Object.assign(getElement("report").cloneNode(), { srcdoc }));
  getElement("result").scrollIntoView();
}

function createDownloadButton(job, file, isPrimary) {
  const downloadFile = async () => {
    const href = URL.createObjectURL(await (await sendRequest(`jobs/${job}/${file}`)).blob());
    createElement("a", { href, download: file }).click();
  };
  const onclick = () => downloadFile().catch((error) => showError(error.message));
  return createElement("button", { textContent: getText(file), className: isPrimary ? "main" : "", onclick });
}

setOptions(getElement("lang"), Object.entries(config.catalogs).map(([code, catalog]) => [code, catalog.language]));
const preferredLanguage = new URLSearchParams(location.search).get("lang") ?? navigator.language.split("-")[0];
getElement("lang").value = preferredLanguage in config.catalogs ? preferredLanguage : "en";
for (const id of ["country", "region", "timezone", "token", "weather", "weather-timezone"]) getElement(id).onchange = () => submitJob(false);
getElement("lang").onchange = () => submitJob(!getElement("result").hidden);
getElement("load").onchange = () => {
  questions = {};
  submitJob(false);
};
for (const id of ["horizon", "model", "limit"]) getElement(id).oninput = () => (getElement("result").hidden = true);
getElement("submit").onclick = () => submitJob(true);
for (const target of document.querySelectorAll(".drop")) {
  target.ondragenter = () => target.classList.add("over");
  target.ondragleave = target.ondrop = () => target.classList.remove("over");
}
renderControls();
