from bothways.cli import main

main(prog_name="bothways")
