"""The main job: it joins the reports of each job, prices it, and keeps totals and balances."""
