"""What a dispatcher says once for its members: parameters that nearly all take, and forms that several have."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from mcp_server.gateway.listing.signatures import Parameter, Signature, signature_of, written
from mcp_server.gateway.listing.tokens import token_ceiling
from tiers import Card

_MOST_EXCEPTIONS = 0.2
"""The share of the members that may lack what the others all take."""
_LEAST_SAVING = 10
"""Tokens. A model does best with what stands in the signature itself."""


class SaidOnce:
    """`text` is what is said, and `own` gives what is left for a member's signature."""

    def __init__(self, actions: Mapping[Card, str]) -> None:
        """`actions` has every member that the dispatcher names, since "all" is read as all of them."""
        self._signatures: dict[Card, Signature] = {}
        shapes: dict[str, str] = {}
        for card in actions:
            self._signatures[card] = signature_of(card, shapes)
            shapes |= self._signatures[card].shapes
        self._taken = {card: _in_every_alternative(signature) for card, signature in self._signatures.items()}
        groups = self._nearly_all_take(actions)
        self._common = {parameter for group in groups.values() for parameter in group}
        self._forms = self._usual_forms()
        sentences = [f"{_all_but(exceptions)} take ({written(group)})" for exceptions, group in groups.items()]
        sentences += [name + form for name, form in self._forms.items()]
        sentences += [f"{label}={shape}" for label, shape in shapes.items()]
        self.text = "".join(f" {sentence}." for sentence in sentences)

    def own(self, card: Card) -> list[list[Parameter]]:
        """The member's alternatives."""
        return [[self._shortened(given) for given in found] for found in self._not_common(card)]

    def _not_common(self, card: Card) -> list[list[Parameter]]:
        common = self._common.intersection(self._taken[card])
        return [[given for given in found if given not in common] for found in self._signatures[card].alternatives]

    def _shortened(self, parameter: Parameter) -> Parameter:
        if self._forms.get(parameter.name) == parameter.form:
            return replace(parameter, form="")
        return parameter

    def _nearly_all_take(self, actions: Mapping[Card, str]) -> dict[tuple[str, ...], list[Parameter]]:
        """By the actions that do not take them, where saying so saves tokens."""
        uses = Counter(parameter for taken in self._taken.values() for parameter in taken)
        groups: dict[tuple[str, ...], list[Parameter]] = {}
        for parameter, count in uses.items():
            if count > 1 and len(actions) - count <= _MOST_EXCEPTIONS * len(actions):
                exceptions = tuple(action for card, action in actions.items() if parameter not in self._taken[card])
                groups.setdefault(exceptions, []).append(parameter)
        return {
            exceptions: group
            for exceptions, group in sorted(groups.items(), key=lambda item: len(item[0]))
            if (uses[group[0]] - 1) * token_ceiling(written(group))
            > token_ceiling(" ".join(exceptions)) + _LEAST_SAVING
        }

    def _usual_forms(self) -> dict[str, str]:
        """The form that a bare name stands for. None is given to a name that stands bare anywhere already."""
        own = [given for card in self._signatures for found in self._not_common(card) for given in found]
        bare = {given.name for given in (*own, *self._common) if not given.form}
        bare.update(*(signature.inner_names for signature in self._signatures.values()))
        forms: dict[str, str] = {}
        for (name, form), count in Counter((given.name, given.form) for given in own).most_common():
            if name not in bare and (count - 1) * token_ceiling(form) > token_ceiling(name) + _LEAST_SAVING:
                forms.setdefault(name, form)
        return forms


def _in_every_alternative(signature: Signature) -> dict[Parameter, None]:
    first, *others = signature.alternatives
    shared = set(first).intersection(*others)
    return dict.fromkeys(parameter for parameter in first if parameter in shared)


def _all_but(exceptions: tuple[str, ...]) -> str:
    return f"All but {' '.join(exceptions)}" if exceptions else "All"
