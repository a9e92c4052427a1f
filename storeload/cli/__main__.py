from storeload.cli.main import main

main()
