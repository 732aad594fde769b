"""Whether two findings are one defect."""
