from twscrape.cli import main

main()
