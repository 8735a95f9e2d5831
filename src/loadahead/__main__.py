from loadahead.cli.app import app

app(prog_name="loadahead")
