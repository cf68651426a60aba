apiVersion: v2
name: reminders
description: Shows how to ship Flows in your own chart
version: 0.1.0
