"""Pure rules for sizing jobs and counting the events of a campaign."""
