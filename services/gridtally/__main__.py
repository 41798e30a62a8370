from gridtally.app.main import main

main(prog_name="gridtally")
