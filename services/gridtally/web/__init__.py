"""The frame of the portal: its layout, tables and charts. The pages belong to the features."""
