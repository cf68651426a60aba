"""A queue's pod. Every pod runs jobs; one of them also dispatches, deciding what starts when and where."""
