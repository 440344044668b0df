"""Config, plug-ins, processes and clocks: what joins the parts into a run."""
