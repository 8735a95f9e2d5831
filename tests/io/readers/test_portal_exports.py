"""The headers and labels of meter portals and grid operators, with invented numbers."""

import numpy as np
import pandas as pd
import pytest

TIMES = pd.date_range("2024-01-15", periods=48, freq="1h")
LOADS = np.random.default_rng(0).integers(100, 900, len(TIMES)) / 100


def format_export(header, *row_templates):
    """Fill each template for each hour. A field with "comma" in its name has a decimal comma."""
    lines = [header]
    for index, (start, load) in enumerate(zip(TIMES, LOADS, strict=True)):
        is_day = 7 <= start.hour < 22
        fields = {
            "start": start,
            "end": start + pd.Timedelta(hours=1),
            "hour_ending": start.hour + 1,
            "load": load,
            "other": round(LOADS[index - 7] / 3, 2),
            "day_load": load if is_day else 0,
            "night_load": 0 if is_day else load,
            "tariff": "Dag" if is_day else "Nacht",
            "peak": "峰" if is_day else "谷",
        }
        fields |= {
            f"{name}_comma": str(fields[name]).replace(".", ",") for name in ("load", "other")
        }
        lines += [template.format(**fields) for template in row_templates]
    return "\n".join(lines) + "\n"


# Name: the unit, the series with the load (None if it is the only one), the header, and the rows.
EXPORTS = {
    "enedis": (
        "W",
        None,
        "Identifiant PRM;Grandeur physique;Grandeur metier;Unite;Horodate;Valeur;Nature;Pas",
        "30000000000001;PA;CONS;W;{start};{load};B;PT60M",
    ),
    "enedis_details": (
        "W",
        None,
        "Identifiant PRM;Type de donnees;Grandeur physique;Unite;Pas en minutes\n"
        "30000000000001;Courbe de charge;Energie active;W;60\nHorodate;Valeur",
        "{start};{load}",
    ),
    "fluvius": (
        "kWh",
        "Afname",
        "Van (datum);Van (tijdstip);Tot (datum);Tot (tijdstip);EAN-code;Meter;Metertype;Register;"
        "Volume;Eenheid;Validatiestatus;Omschrijving",
        *(
            "{start:%d-%m-%Y};{start:%H:%M:%S};{end:%d-%m-%Y};{end:%H:%M:%S};541400000000000001;"
            f"1SAG1;Digitale meter;{register};kWh;Uitgelezen;"
            for register in ("Afname {tariff};{load_comma}", "Injectie {tariff};{other_comma}")
        ),
    ),
    "esb": (
        "kW",
        "Active Import Interval (kW)",
        "MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time",
        "10000000001,00123,{load},Active Import Interval (kW),{end:%d-%m-%Y %H:%M}",
        "10000000001,00123,{other},Active Export Interval (kW),{end:%d-%m-%Y %H:%M}",
    ),
    "octopus": (
        "kWh",
        None,
        "Consumption (kwh), Estimated Cost Inc. Tax (p), Standing Charge Inc. Tax (p), Start, End",
        "{load}, {other}, 1.02, {start:%Y-%m-%dT%H:%M:%S}, {end:%Y-%m-%dT%H:%M:%S}",
    ),
    "pge": (
        "kWh",
        None,
        "Name,A CUSTOMER\nAccount Number,123\n\n"
        "TYPE,DATE,START TIME,END TIME,IMPORT (kWh),EXPORT (kWh),COST,NOTES",
        "Electric usage,{start:%Y-%m-%d},{start:%H:%M},{start:%H}:59,{load},{other},${other},",
    ),
    "sce": (
        "kWh",
        None,
        "Date,Energy Consumption time Period Start,Energy Consumption time Period End,"
        "Delivered (kWh),Received (kWh)",
        "{start:%m/%d/%Y},{start:%m/%d/%Y %I:%M%p},{end:%m/%d/%Y %I:%M%p},{load},{other}",
    ),
    "green_button": (
        "kWh",
        None,
        'Energy consumption time period,"Usage(Real energy in kilowatt-hours)",Reading quality',
        "{start} to {end},{load},",
    ),
    "sdge": (
        None,
        None,
        "Meter Number,Date,Start Time,Duration,Consumption,Generation,Net",
        "0512,{start:%m/%d/%Y},{start:%I:%M %p},60,{load},{other},{other}",
    ),
    "smart_meter_texas": (
        "kWh",
        "Consumption",
        "ESIID,USAGE_DATE,REVISION_DATE,USAGE_START_TIME,USAGE_END_TIME,USAGE_KWH,"
        "ESTIMATED_ACTUAL,CONSUMPTION_SURPLUSGENERATION",
        *(
            "'1000000000001,{start:%m/%d/%Y},01/20/2024 07:40:29,{start:%H:%M},{end:%H:%M}," + cells
            for cells in ("{load},A,Consumption", "{other},A,Surplus Generation")
        ),
    ),
    "datadis": (
        "kWh",
        None,
        "cups;fecha;hora;consumo_kWh;metodoObtencion;energiaVertida_kWh;energiaGenerada_kWh;"
        "energiaAutoconsumida_kWh",
        "ES0001;{start:%Y/%m/%d};{hour_ending:02}:00;{load_comma};Real;{other_comma};0;0",
    ),
    "spanish_distributor": (
        "kWh",
        None,
        "CUPS;Fecha;Hora;AE_kWh;AS_KWh;AE_AUTOCONS_kWh;REAL/ESTIMADO",
        "ES0001;{start:%d/%m/%Y};{hour_ending};{load_comma};{other_comma};0;R",
    ),
    "wiener_netze": (
        "kWh",
        None,
        "Datum;Zeit von;Zeit bis;AT001000 - Verbrauch [kWh];;",
        "{start:%d.%m.%Y};{start:%H:%M:%S};{end:%H:%M:%S};{load_comma};;",
    ),
    "elhub": (
        "kWh",
        None,
        "Fra;Til;Målenavn;Volum;Enhet;Kvalitet;Registreringstidspunkt",
        "{start};{end};KWH 60 Forbruk;{load_comma};kWh;Målt;2024-01-20 03:10:11",
    ),
    "eloverblik": (
        "kWh",
        None,
        "Målepunkt id;Fra dato;Til dato;Mængde;Måleenhed;Kvalitet;Type",
        "571300000000000001;{start};{end};{load_comma};KWH;Målt;Tidsserie",
    ),
    "fingrid": (
        "kWh",
        None,
        "Mittauspisteen tunnus;Tuotteen tyyppi;Resoluutio;Yksikkötyyppi;Lukeman tyyppi;Alkuaika;"
        "Määrä;Laatu",
        "643000000000000001;8716867000030;PT1H;kWh;BN01;{start};{load_comma};OK",
    ),
    "nyiso": (
        None,
        "WEST",
        "Time Stamp,Name,PTID,Integrated Load",
        "{start:%m/%d/%Y %H:%M:%S},WEST,61752,{load}",
        "{start:%m/%d/%Y %H:%M:%S},NORTH,61755,{other}",
    ),
    "caiso": (
        "MW",
        "SCE-TAC",
        "INTERVALSTARTTIME,INTERVALENDTIME,LOAD_TYPE,OPR_DT,OPR_HR,OPR_INTERVAL,MARKET_RUN_ID,"
        "TAC_AREA_NAME,LABEL,XML_DATA_ITEM,POS,MW,EXECUTION_TYPE,GROUP",
        *(
            "{start},{end},0,{start:%Y-%m-%d},{hour_ending},0,ACTUAL," + cells
            for cells in (
                "SCE-TAC,Total Actual Hourly Integrated Load,SYS_FCST_ACT_MW,3.8,{load},ACTUAL,1",
                "PGE-TAC,Total Actual Hourly Integrated Load,SYS_FCST_ACT_MW,1.8,{other},ACTUAL,2",
            )
        ),
    ),
    "pjm": (
        "MW",
        "PS",
        "datetime_beginning_ept,nerc_region,mkt_region,zone,load_area,mw,is_verified",
        "{start},RFC,MIDATL,PS,PS,{load},True",
        "{start},RFC,WEST,AEP,AEPAPT,{other},True",
        "{start},RFC,WEST,AEP,AEPIMP,{other},True",
    ),
    "eia_930": (
        "MW",
        "AZPS",
        "Balancing Authority,Data Date,Hour Number,Local Time at End of Hour,Demand Forecast (MW),"
        "Demand (MW),Net Generation (MW),Total Interchange (MW),Demand (MW) (Imputed)",
        "AZPS,{start:%m/%d/%Y},{hour_ending},{end},{other},{load},{other},{other},",
        "BANC,{start:%m/%d/%Y},{hour_ending},{end},{load},{other},{other},{other},",
    ),
    "eia_api": (
        "MWh",
        "D",
        "period,respondent,type,type-name,value,value-units",
        "{start},PJM,D,Demand,{load},megawatthours",
        "{start},PJM,DF,Day-ahead demand forecast,{other},megawatthours",
    ),
    "ieso": (
        None,
        None,
        "Date,Hour,Ontario Demand,Northwest,Northeast,Zone Total,Diff",
        "{start:%Y-%m-%d},{hour_ending},{load},{other},{other},{other},{other}",
    ),
    "elia": (
        None,
        None,
        "Datetime;Resolution code;Total Load;Most recent forecast;Most recent P10;Most recent P90",
        "{start};PT60M;{load};{other};{other};{other}",
    ),
    "terna": (
        "MW",
        "North",
        "Date;Total Load [MW];Forecast Total Load [MW];Bidding Zone",
        "{start};{load};{other};North",
        "{start};{other};{load};Sicily",
    ),
    "japanese_area": (
        "MW",
        None,
        "単位[MW平均],,,供給力\nDATE,TIME,エリア需要,原子力,火力(LNG),太陽光発電実績,揚水,連系線,合計",
        "{start:%Y/%m/%d},{start:%H:%M},{load},0,{other},{other},{other},{other},{load}",
    ),
    "chinese_tariff_columns": (
        "kWh",
        None,
        "户号,倍率,数据时间,正向有功尖【kWh】,正向有功峰【kWh】,正向有功平【kWh】,正向有功谷【kWh】,反向有功总【kWh】",
        "3301,80,{start},0,{day_load},0,{night_load},{other}",
    ),
    "chinese_total": (
        "kWh",
        None,
        "表号,数据时间,正向有功总(kWh),正向有功峰(kWh),正向有功谷(kWh),正向无功总(kvarh)",
        "3301,{start},{load},{day_load},{night_load},{other}",
    ),
    "chinese_tariff_rows": (
        "kWh",
        "正向有功",
        "数据时间,数据类型,电量(千瓦时)",
        "{start},正向有功({peak}),{load}",
        "{start},反向有功({peak}),{other}",
    ),
    "low_carbon_london": (
        "kWh",
        "MAC000002",
        "LCLid,stdorToU,DateTime,KWH/hh (per half hour) ",
        "MAC000002,Std,{start}.0000000, {load} ",
        "MAC000003,ToU,{start}.0000000, {other} ",
    ),
    "polish": (
        "kWh",
        "pobór",
        "Data; Strefa; Wartość kWh;Rodzaj",
        "{start}; Cała doba;{load_comma};pobór",
        "{start}; Cała doba;{other_comma};oddanie",
    ),
    "czech": (
        "kW",
        None,
        "Datum;+A/123 [kW];Status;-A/123 [kW];Status;+Ri/123 [kVAr];Status",
        "{start:%d.%m.%Y %H:%M};{load_comma};OK;{other_comma};OK;{other_comma};OK",
    ),
    "korean": (
        "kWh",
        None,
        "일시,사용량(kWh),최대수요(kW),무효전력(kVarh)",
        "{start},{load},{other},{other}",
    ),
    "russian": (
        "kWh",
        None,
        "Дата и время;Потребление, кВт·ч;Переток, кВт·ч",
        "{start};{load_comma};{other_comma}",
    ),
    "turkish": (
        "MWh",
        None,
        "Tarih;Saat;Tüketim Miktarı(MWh);Üretim(MWh)",  # noqa: RUF001
        "{start:%d.%m.%Y};{start:%H:%M};{load_comma};{other_comma}",
    ),
    "obis": (
        "kWh",
        None,
        "Zeit;1-1:1.8.1 [kWh];1-1:1.8.2 [kWh];1-1:2.8.0 [kWh]",
        "{start};{day_load};{night_load};{other}",
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_read_without_options(read_text, name):
    unit, series, *templates = EXPORTS[name]
    result = read_text(format_export(*templates))
    history = result[series] if series else result
    np.testing.assert_allclose(history.load, LOADS)
    assert history.load.index[0] == TIMES[0]
    assert history.unit == unit


def test_day_rows_are_split_by_customer_and_category(read_text):
    lines = ["Customer,Generator Capacity,Postcode,Consumption Category,date"]
    lines[0] += "".join(f",{hour % 24}:00" for hour in range(1, 25)) + ",Row Quality"
    for customer, categories in enumerate([["GC", "CL", "GG"], ["GC", "GG"]], 1):
        for day, loads in zip((15, 16), LOADS.reshape(2, 24), strict=True):
            for factor, category in enumerate(categories, customer):
                cells = ",".join(map(str, factor * loads))
                lines.append(f"{customer},3.78,207{customer},{category},{day}/01/2024,{cells},")
    fleet = read_text("\n".join(lines))
    assert list(fleet) == ["1 GC", "1 CL", "1 GG", "2 GC", "2 GG"]
    np.testing.assert_allclose(fleet["2 GG"].load, 3 * LOADS)
