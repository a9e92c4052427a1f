"""A Locust-based load tester for remote dataset stores."""
