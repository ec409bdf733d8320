# Ranks push their metrics, so there is nothing to scrape.
storage:
  tsdb:
    # Takes samples that arrive long after their time.
    out_of_order_time_window: 30d
