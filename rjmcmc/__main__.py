from rjmcmc.cli import main

main(prog_name="rjmcmc")
