"""The tables of a run, and its misses."""

from benchmarks.clients.trial import DIRECT

PLAN_TOLERANCE = 0.03
LEGEND = "* through Ariel's dispatchers or scripts, or also tried through each    ! missed    - not tried in this mode"


def report(client, modes, trials):
    """Print one client's tables, and return its misses."""
    findings = {mode: {} for mode in modes}
    for trial in trials:
        findings[trial.mode] |= trial.findings
    labels = dict.fromkeys(label for trial in trials for label in trial.findings)
    misses = []
    _print_row(f"\n{client}".ljust(45), modes)
    for label in labels:
        cells = []
        for mode in modes:
            finding = findings[mode].get(label)
            wanted = _missed(finding, findings[DIRECT].get(label))
            if wanted:
                misses.append(f"{client}, {mode}: {label}: {finding.outcome}, not {wanted}")
            cells.append(_cell(finding, wanted))
        _print_row(label, cells)
    measured = {trial.mode: trial for trial in trials if trial.tokens}
    if DIRECT in measured:
        misses += _report_tokens(client, modes, measured)
    return misses


def _missed(finding, direct):
    """The outcome that was wanted, if the finding has another."""
    if finding is None:
        return None
    wanted = finding.expected
    if wanted is None and direct:
        wanted = direct.outcome
    if finding.outcome == wanted:
        return None
    return wanted


def _cell(finding, missed):
    if finding is None:
        return "-"
    return finding.outcome + "*" * finding.dispatched + " !" * bool(missed)


def _report_tokens(client, modes, measured):
    misses = []
    whole, changes, planned = {}, {}, {}
    for mode, trial in measured.items():
        whole[mode] = f"{trial.tokens:,}"
        if mode == DIRECT:
            continue
        change = trial.tokens - measured[DIRECT].tokens
        plan = trial.plan["after"]["tokens"] - trial.plan["before"]["tokens"]
        changes[mode], planned[mode] = f"{change:+,}", f"{plan:+,}"
        if abs(plan - change) > PLAN_TOLERANCE * trial.tokens:
            planned[mode] += " !"
            misses.append(f"{client}, {mode}: the plan says {plan:+,} tokens, and a request changed by {change:+,}")
    rows = {"Tokens of the first request": whole, "  their change": changes, "  the plan's change": planned}
    for label, cells in rows.items():
        _print_row(label, [cells.get(mode, "") for mode in modes])
    return misses


def _print_row(label, cells):
    print((label.ljust(44) + "".join(cell.ljust(14) for cell in cells)).rstrip(), flush=True)
