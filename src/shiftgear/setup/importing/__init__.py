"""Reading the files of pi, pi-keyrouter, pi-shift-router and dsh."""
