"""What a site file and the registry can say."""
