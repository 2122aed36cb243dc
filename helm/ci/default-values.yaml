# One replica with SQLite and the local judge, taking traces over HTTP.
{}
