"""Plumbing that every node of the suite shares."""
