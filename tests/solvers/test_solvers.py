import itertools

import numpy as np
import pytest
import torch
from helpers import hill, photograph, psnr_mu
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

import lightning_hdr
from lightning_hdr.contracts import BracketSample
from lightning_hdr.imaging.modulo import differences
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.solvers import hu, mrf, patchmatch
from lightning_hdr.solvers.graph_cut import minimum_cut
from lightning_hdr.solvers.poisson import integrate
from lightning_hdr.solvers.weighted_merge import debevec_merge


def random_graph(rng, shape):
    arcs = rng.integers(0, 9, (*shape, 4)) * (rng.random((*shape, 4)) < 0.8)
    arcs[:, -1, 0] = arcs[:, 0, 1] = arcs[-1, :, 2] = arcs[0, :, 3] = 0
    return rng.integers(-12, 13, shape) * (rng.random(shape) < rng.uniform(0.1, 1)), arcs


def cut_costs(labels, costs, arcs):
    total = labels * costs
    for arc, (shift, axis) in enumerate([(-1, -1), (1, -1), (-1, -2), (1, -2)]):
        total = total + arcs[..., arc] * (labels & ~np.roll(labels, shift, axis))
    return total.sum((-2, -1))


def labellings(shape, values):
    return np.array(list(itertools.product(values, repeat=shape[0] * shape[1]))).reshape(-1, *shape)


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (3, 3), (3, 4)])
def test_cuts_match_brute_force(shape):
    rng, everything = np.random.default_rng(0), labellings(shape, [False, True])
    for _ in range(100):
        costs, arcs = random_graph(rng, shape)
        all_costs, cut = cut_costs(everything, costs, arcs), minimum_cut(costs, arcs)
        assert np.array_equal(cut, everything[all_costs == all_costs.min()].all(0))


@pytest.mark.parametrize("seed", range(20))
def test_large_cuts_cost_scipys_maximum_flow(seed):
    costs, arcs = random_graph(np.random.default_rng(seed), (30, 40))
    nodes, source, sink = np.arange(1200), 1200, 1201
    starts = np.concatenate([nodes.repeat(4), np.full(1200, source), nodes])
    ends = np.concatenate([((nodes[:, None] + [1, -1, 40, -40]) % 1200).ravel(), nodes, np.full(1200, sink)])
    capacities = np.concatenate([arcs.ravel(), (-costs).clip(0).ravel(), costs.clip(0).ravel()])
    flow = maximum_flow(sparse.csr_matrix((np.int32(capacities), (starts, ends)), (1202, 1202)), source, sink)
    assert cut_costs(minimum_cut(costs, arcs), costs, arcs) == flow.flow_value + costs.clip(max=0).sum()


@pytest.mark.parametrize("seed", range(10))
def test_with_a_convex_potential_the_moves_reach_the_global_minimum(seed):
    modulo, table = np.random.default_rng(seed).integers(16, size=(2, 3)), mrf.potential(16, 100, power=2)
    least = min(mrf.energy(modulo + 16 * counts, table, 16) for counts in labellings((2, 3), range(3)))
    assert mrf.energy(modulo + 16 * mrf.minimise(modulo, 16, 2, power=2), table, 16) == least


@pytest.mark.parametrize("method", ["mrf", "phase-unwrap", "least-squares"])
def test_a_smooth_hill_is_exact(method):
    counts = hill()
    assert np.array_equal(lightning_hdr.unwrap(counts % 256, method=method), counts)


def test_mrf_keeps_a_sky_that_fills_most_of_the_image():
    counts = np.linspace(100, 500, 60).round() * np.ones((40, 1))
    assert np.array_equal(lightning_hdr.unwrap(counts % 256, method="mrf"), counts)


def test_mrf_stays_within_the_bit_depth():
    assert mrf.minimise(np.int32(hill()[..., 0] % 256), 256, highest=2).max() == 2


def test_the_screened_poisson_solution_is_the_least_squares_one():
    values, other = torch.rand(2, 4, 5)
    basis = torch.eye(20).view(20, 4, 5)
    matrix = torch.cat([differences(basis, -1).flatten(1), differences(basis, -2).flatten(1), 0.5 * torch.eye(20)], 1)
    right, down = differences(other, -1), differences(other**2, -2)
    expected = torch.linalg.lstsq(matrix.T, torch.cat([right, down, 0.5 * values]).reshape(-1, 1)).solution
    assert torch.allclose(integrate(right, down, values, 0.25), expected.view(4, 5), atol=1e-4)


@pytest.mark.parametrize("side", [7, 10])
def test_patchmatch_finds_a_shift_and_reports_true_errors(side):
    source = np.float32(np.random.default_rng(0).integers(256, size=(40, 50, 3)) / 255)
    target, field = np.roll(source, (-3, 4), (0, 1)), patchmatch.identity_field(source.shape, side)
    for seed in range(3):
        errors = patchmatch.match(target, source, field, 8, seed)
    assert ((field - patchmatch.identity_field(source.shape, side))[:-3, 4:] == (3, -4)).all()
    top, left = field[-1, 0]
    assert errors[-1, 0] == pytest.approx(np.mean((target[-side:, :side] - source[top:, left:][:side, :side]) ** 2))
    voted = np.divide(*patchmatch.vote(source, field, np.ones_like(errors)))
    assert np.allclose(voted[:-13, 14:], target[:-13, 14:], atol=1e-5)
    sums, totals = patchmatch.vote(target, field, errors == 0, backwards=True)
    assert np.allclose(sums, totals * source, atol=1e-3)
    doubled = patchmatch.resize_field(field, (80, 100), side) - patchmatch.identity_field((80, 100), side)
    assert (doubled[20:40, 30:60] == (6, -8)).all()


def test_hus_intensity_map_finds_the_curve_despite_outliers():
    rng = np.random.default_rng(0)
    reference = rng.random((100, 100, 3), np.float32)
    seen = np.where(rng.random((100, 100, 1)) < 0.2, 1, reference**2)
    curves = hu.match_histograms(reference, reference**2)
    assert abs(curves - np.linspace(0, 1, 65) ** 2).max() < 0.01
    curves = hu.match_histograms(reference, seen)
    for _ in range(10):
        curves = hu.refit(curves, reference, seen)
    assert abs(curves - np.linspace(0, 1, 65) ** 2).max() < 0.02


@pytest.mark.parametrize("method", ["sen", "hu"])
@pytest.mark.parametrize(("stops", "reference"), [([0, 2, 4], 1), ([0, 3], 1), ([0, 1, 2, 3, 4], 3), ([0, 2, 4], 0)])
def test_patch_methods_remove_ghosts_and_restore_highlights(method, stops, reference):
    scene = procedural_scene(3, 80, 120)
    scene = (scene / np.quantile(scene, 0.99)).clip(0, 1)
    moved = [np.roll(scene, (2 * (n - reference), 3 * (n - reference)), (0, 1)) for n in range(len(stops))]
    frames = [photograph(each, [stop])[0] for each, stop in zip(moved, stops, strict=True)]
    results = {
        name: lightning_hdr.merge(frames, stops, reference, response="gamma", method=name)
        for name in (method, "triangle", "middle")
    }
    scores = {name: psnr_mu(result, scene) for name, result in results.items()}
    assert scores[method] > scores["triangle"] + 8
    assert scores[method] > (scores["middle"] + 2 if reference else 40)
    assert np.array_equal(
        results[method], lightning_hdr.merge(frames, stops, reference, response="gamma", method=method)
    )


def test_debevec_is_the_weighted_geometric_mean():
    frames = torch.tensor([0.2, 0.5, 0.9]).view(1, 3, 1, 1, 1).expand(1, 3, 3, 1, 1)
    logs = np.log(np.array([0.2, 0.5, 0.9]) ** 2.2 / [1, 4, 16])
    merged = debevec_merge(BracketSample(frames, torch.tensor([[1.0, 4, 16]]), 1)).hdr
    assert merged[0, 0].item() == pytest.approx(np.exp(np.average(logs, weights=[0.4, 1, 0.2])), rel=1e-4)
