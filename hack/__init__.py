"""What a developer's machine needs: tools, generators and the sandbox. Not shipped."""
