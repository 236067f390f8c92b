"""Results for people to read: the summary, plots and the HTML report."""
