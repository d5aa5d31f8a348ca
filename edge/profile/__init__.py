"""Measure where the time goes: latency by stage, CPU, memory, power."""
