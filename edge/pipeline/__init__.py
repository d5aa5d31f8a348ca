"""The Listener, which joins the stages."""
