from mttpy.cli.main import console

console()
