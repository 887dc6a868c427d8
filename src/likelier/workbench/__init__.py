"""The page that `likelier serve` opens: its files, its routes, and the work behind them.

`routes` only translates. `bench` holds what the routes share, `database`, `projects` and `rows`
what is kept on disk, and `answering` and `refitting` the work that `tasks` runs in the background.
"""
