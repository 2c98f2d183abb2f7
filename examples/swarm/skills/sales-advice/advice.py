def advise(results):
    regions = results["data_analyst"]["regions"]
    falling = sorted(
        (figures["change_percent"], name)
        for name, figures in regions.items()
        if (figures["change_percent"] or 0) < 0
    )
    actions = [f"Correct the data first: {problem}." for problem in results["risk_assessor"]["problems"]]
    actions += [f"Review {name}, where monthly sales fell by {-change}%." for change, name in falling]
    return {"needs_attention": falling[0][1] if falling else None, "actions": actions}
