"""The shipped dashboards, with their variables filled in by Grafana's rules.

Grafana's `doublequote` format leaves backslashes alone, and the default format double quotes. So
the dashboards put the `regex` format between backticks, and keep backticks out of the values.
"""

import json
import re

from tests.running import ROOT

ALL = object()


class Dashboard:
    def __init__(self, name):
        content = json.loads((ROOT / f"deploy/grafana/dashboards/{name}.json").read_text())
        self._variables = {variable["name"]: variable for variable in content["templating"]["list"]}
        self._panels = {panel["title"]: panel.get("targets", []) for panel in content["panels"]}
        self._panels |= {each["name"]: [each] for each in content["annotations"]["list"]}

    def queries(self, title="", **chosen):
        """Those of the panels whose titles start with `title`."""
        panels = [targets for name, targets in self._panels.items() if name.startswith(title)]
        assert panels
        return [self._fill(target["expr"], chosen) for targets in panels for target in targets]

    def options(self, name, label_values, **chosen):
        """A variable's drop-down. `label_values(selector, label)` asks Prometheus."""
        variable = self._variables[name]
        query = self._fill(variable["query"], chosen)
        values = label_values(*re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups())
        matches = [re.search(variable["regex"].strip("/"), value) for value in values]
        return {match[match.lastindex or 0] for match in matches if match}

    def _fill(self, query, chosen):
        def value(match):
            assert match[2] == ":regex", f"{match[0]} does not escape every name"
            choice = chosen[match[1]]
            return self._variables[match[1]]["allValue"] if choice is ALL else _as_regex(choice)

        return re.sub(r"\$\{?(\w+)(:\w+)?\}?", value, query.replace("$__rate_interval", "1m"))


def _as_regex(choice):
    if isinstance(choice, list):
        return f"({'|'.join(map(_as_regex, choice))})"
    return re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", choice)
