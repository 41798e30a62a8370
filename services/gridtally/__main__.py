from gridtally.cli.main import main

main(prog_name="gridtally")
