from headrace.cli import main

main(prog_name="headrace")
