"""The general network: it learns what to match and how far to trust it, and leaves the geometry to least squares.

Every point of both shapes carries a state. At each step a point looks at its soft match on the other shape and at
its own neighbours, updates its state, and votes for a displacement with a confidence. A smooth field is fitted to the
votes. All that is learned sees only lengths and angles, so turning both shapes turns the answer with them.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, scaled_dot_product_attention

from anatreg.network.base import ShapeNetwork
from anatreg.network.clouds import Clouds
from anatreg.network.descriptors import DESCRIPTOR_SIZE, describe, dot, outer
from anatreg.network.pairs import TrainingPairs
from anatreg.network.smooth_fit import GROUP_SIZES, SmoothBasis, fit_field

STEPS = 8
ROUGH_STEPS = 0, 1, 3, 5, 7  # as good a start for the mixture as all of them
NEAR_ENOUGH = 0.02  # root-mean-square radii moved in a step, after which the mixture can take over
STATE = 64
KEY, MESSAGE = 16, 14  # with the geometry, keys and values both fill 32 numbers
VECTORS = 6
EVIDENCE = VECTORS * (VECTORS + 1) // 2 + 5 + 2 * MESSAGE + 16


class MatchingNetwork(ShapeNetwork):
    name = "matching"
    points, rough_points = 512, 256
    distrust: Tensor  # of a vote in any direction and across the surface, before any evidence

    def __init__(self) -> None:
        super().__init__()
        self.embed = _perceptron(DESCRIPTOR_SIZE + 1, STATE)
        self.step_codes = nn.Parameter(torch.zeros(STEPS, STATE))
        self.norm = nn.LayerNorm(STATE)
        self.to_search = nn.Linear(STATE, 3 + 2 * KEY + MESSAGE + 16)
        self.update = _perceptron(STATE + EVIDENCE, STATE)
        self.from_context = nn.Linear(2 * STATE, STATE)
        self.to_vote = _perceptron(STATE, VECTORS + 4, hidden=STATE, start_small=True)
        self.to_stiffness = _perceptron(2 * STATE, 2 * len(GROUP_SIZES), start_small=True)
        self.register_buffer("distrust", torch.tensor([4.0, 1.0]), persistent=False)
        # Training starts from a plain annealed closest-point fit, which already works.
        self.log_sharpness = nn.Parameter(torch.linspace(1.5, 3.5, STEPS))
        self.log_stiffness = nn.Parameter(
            torch.tensor([[-7.0, -5, -5, -3], [-5, -5, -5, -5]]) - torch.linspace(0, 2, STEPS)[:, None, None]
        )

    def forward(self, moving: Clouds, fixed: Clouds, roughly: bool = False) -> Tensor:
        # Both sides go through the same layers as one batch of 2B: first the moving, then the fixed.
        size = len(moving.positions)
        both = torch.cat([moving.positions, fixed.positions])
        centre = moving.positions.mean(1, keepdim=True)
        scale = both.var(dim=1).sum(-1).sqrt().view(2, size, 1, 1).amax(0)
        rest = (both - centre.repeat(2, 1, 1)) / scale.repeat(2, 1, 1)
        with _full_precision(rest):
            normals = torch.cat([moving.normals, fixed.normals])
            descriptors, signs, average = describe(rest, normals, (moving.signed & fixed.signed).repeat(2))
            basis = SmoothBasis(rest[:size])
        side = torch.cat([torch.ones_like(signs[:size]), -torch.ones_like(signs[size:])])
        state = self.embed(torch.cat([descriptors, side], dim=-1)).float()

        coefficients = rest.new_zeros(size, sum(GROUP_SIZES), 3)
        positions, results = rest, []
        for step in ROUGH_STEPS if roughly else range(STEPS):
            state = state + self.step_codes[step]
            state, vectors, matched = self._look(step, state, rest, positions, normals, signs, average)
            coefficients = self._fit(step, state, vectors, matched, positions, normals, basis, coefficients)
            with _full_precision(rest):
                results.append(rest[:size] + basis.values @ coefficients)
                if roughly and (results[-1] - positions[:size]).norm(dim=-1).mean() < NEAR_ENOUGH:
                    break
                # Each step learns to improve on what it is given; gradients through the matching are too rough to help.
                coefficients = coefficients.detach()
                positions = torch.cat([results[-1].detach(), rest[size:]])
                normals = torch.cat([basis.carry(moving.normals, coefficients), fixed.normals])
        return torch.stack(results) * scale + centre

    def loss(self, pairs: TrainingPairs) -> Tensor:
        """The logarithm of the true error, so that hopeless pairs do not drown the rest. Later steps count more."""
        errors = (self(pairs.moving, pairs.fixed) - pairs.targets).norm(dim=-1).mean(-1)
        emphasis = 1.5 ** torch.arange(STEPS, device=errors.device)
        return (torch.log(errors + 0.02).mean(1) * emphasis).sum() / emphasis.sum()

    def _look(
        self, step: int, state: Tensor, rest: Tensor, positions: Tensor, normals: Tensor, signs: Tensor, average: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new state, (2B, N, VECTORS, 3) vectors to build votes from, and each match's position now and at rest.

        Point i attends to j by -a_i |x_i - x_j|^2 + b_i n_i . n_j + c_i (n_i . n_j)^2 + query_i . key_j.
        """
        seen = self.norm(state)
        tuning, query, key, message, news = self.to_search(seen).float().split([3, KEY, KEY, MESSAGE, 16], dim=-1)
        with _full_precision(rest):
            facing, axes = signs * normals, outer(normals)
            sharpness = torch.exp(self.log_sharpness[step] + 2 * torch.tanh(tuning[..., :1] / 4))
            by_facing, by_axis = 2 + tuning[..., 1:2], 1 + tuning[..., 2:]
            queries = torch.cat(
                [2 * sharpness * positions, -sharpness, by_facing * facing, by_axis * axes, query / 2], -1
            )
            keys = torch.cat([positions, dot(positions, positions), facing, axes, key], dim=-1)
            values = torch.cat([positions, rest, facing, axes, message], dim=-1)
            other, own = scaled_dot_product_attention(
                queries[:, None].expand(-1, 2, -1, -1),
                torch.stack([_swapped(keys), keys], dim=1),
                torch.stack([_swapped(values), values], dim=1),
                scale=1.0,
            ).unbind(1)
            matched, other_facing, other_axes, other_message = other.split([6, 3, 9, MESSAGE], dim=-1)
            own_centre, _, own_facing, own_axes, own_message = own.split([3, 3, 3, 9, MESSAGE], dim=-1)

            # A soft match falls inside a curved surface and short of an edge, and so does the match with oneself.
            gap = matched[..., :3] - own_centre
            wide_gap, wide_news = (average @ torch.cat([gap, news], dim=-1)).split([3, 16], dim=-1)
            vectors = torch.stack(
                [gap, own_centre - positions, wide_gap, positions - rest, (other_facing - own_facing) / 4, facing / 8],
                2,
            )
            rows, columns = torch.triu_indices(VECTORS, VECTORS, device=rest.device)
            products = (vectors @ vectors.mT).flatten(2).index_select(2, rows * VECTORS + columns)
            measures = [
                torch.asinh(400 * products) / 2,
                torch.asinh(40 * dot(gap, normals).abs()),
                dot(other_axes, axes),
                dot(own_axes, axes),
                dot(other_facing, other_facing),
                sharpness.log() - 3,
            ]
        state = state + self.update(torch.cat([seen, *measures, other_message, own_message, wide_news], dim=-1))
        return state + self.from_context(self._context(state))[:, None], vectors, matched

    def _fit(
        self,
        step: int,
        state: Tensor,
        vectors: Tensor,
        matched: Tensor,
        positions: Tensor,
        normals: Tensor,
        basis: SmoothBasis,
        previous: Tensor,
    ) -> Tensor:
        """The field's new coefficients. A fixed point votes for the moving surface at its match to come to it."""
        size = len(previous)
        mixture, normal_gain, tilt, trust = self.to_vote(self.norm(state)).float().split([VECTORS, 1, 1, 2], dim=-1)
        stiffness = self.to_stiffness(self._context(state)[:size]).float().view(size, 2, -1)
        with _full_precision(state):
            gap = vectors[:, :, 0]
            moves = gap + (mixture[..., None] * vectors).sum(2) + normal_gain * normals * dot(normals, gap)
            # Halfway between two normals lies the direction in which a curved surface's samples do not differ.
            across = normalize(normals + (1 + tilt) * 16 * vectors[:, :, 4] * dot(vectors[:, :, 5], normals), dim=-1)
            match_now, match_at_rest = matched[size:].detach().split(3, dim=-1)
            votes = [positions[:size] - basis.positions + moves[:size], match_now - match_at_rest - moves[size:]]
            weights = torch.sigmoid(2 * trust - self.distrust) * 4
            return fit_field(
                torch.cat([basis.values, basis.at(match_at_rest)], dim=1),
                torch.cat(votes, dim=1),
                torch.cat(across.chunk(2), dim=1),
                torch.cat(weights.chunk(2), dim=1),
                torch.exp(self.log_stiffness[step] + 4 * torch.tanh(stiffness / 2)),
                previous,
            )

    def _context(self, state: Tensor) -> Tensor:
        """(2B, 2 STATE): the mean state of a point's own shape and of the other."""
        mean = self.norm(state.mean(1))
        return torch.cat([mean, _swapped(mean)], dim=-1)


def _swapped(both: Tensor) -> Tensor:
    return both.roll(len(both) // 2, dims=0)


def _full_precision(like: Tensor) -> torch.autocast:
    """Positions need more digits than mixed-precision training gives the layers."""
    return torch.autocast(like.device.type, enabled=False)


def _perceptron(inputs: int, outputs: int, hidden: int = 128, start_small: bool = False) -> nn.Module:
    last = nn.Linear(hidden, outputs)
    if start_small:
        nn.init.normal_(last.weight, std=0.003)
        nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), last)
