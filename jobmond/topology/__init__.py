"""Inside a job: its processes and threads, and how its runs scale.

watch (live), saved, maqao -> report -> scaling -> text, page, saved
"""
