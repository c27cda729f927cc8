"""Trains a recommender's embeddings against sampled negatives. On a GPU, a step replays as one CUDA graph."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

import batchla

USERS, ITEMS, WIDTH, BATCH, NEGATIVES, STEPS, RATE = 2000, 20_000, 32, 256, 768, 200, 0.3

torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
on_gpu = torch is not None and torch.cuda.is_available()
xp: Any = torch if on_gpu else np


def array(values: Any) -> Any:
    return torch.tensor(values, device="cuda") if on_gpu else values


rng = np.random.default_rng(0)
popularity = 1 / np.arange(10, ITEMS + 10)
popularity /= popularity.sum()
favourites = rng.choice(ITEMS, (USERS, 2), p=popularity)

user_table, item_table = (array(0.1 * rng.standard_normal((n, WIDTH), np.float32)) for n in (USERS, ITEMS))
# Without its last value, which may have rounded to below 1, every draw lands on an item.
cumulative, ones = array(popularity.cumsum()[:-1]), array(np.ones(BATCH, np.float32))
# A graph reads the same buffers on every replay. User i's own item is candidate i; the negatives follow.
users, candidates = array(np.zeros(BATCH, np.int64)), array(np.zeros(BATCH + NEGATIVES, np.int64))
draws, loss = array(np.zeros(NEGATIVES, np.float32)), array(np.zeros((), np.float32))


def load_batch() -> None:
    chosen = rng.integers(USERS, size=BATCH)
    users[:] = array(chosen)
    candidates[:BATCH] = array(favourites[chosen, rng.integers(2, size=BATCH)])
    draws[:] = array(rng.random(NEGATIVES, np.float32))


def step() -> None:
    """One step of gradient descent on the softmax over the candidates. Nothing in it waits."""
    batchla.searchsorted(cumulative, draws, "right", out=candidates[BATCH:])
    user_rows, item_rows = batchla.take(user_table, users, 0), batchla.take(item_table, candidates, 0)
    scores = user_rows @ item_rows.T
    weights = xp.exp(scores)
    totals = weights.sum(1)
    loss[...] = (xp.log(totals) - batchla.diagonal(scores)).mean()

    descent = RATE * (batchla.diag_embed(ones, shape=scores.shape) - weights / totals[:, None])
    batchla.index_add(user_table, users, descent @ item_rows, deterministic=True)
    batchla.index_add(item_table, candidates, descent.T @ user_rows, deterministic=True)


def captured(work: Callable[[], None]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Callable[[], None] = graph.replay
    return replay


print(f"Training on the {'GPU, a graph replay for each step' if on_gpu else 'CPU'}")
with batchla.errstate("defer"):
    load_batch()
    step()
    first_loss, run = float(loss), captured(step) if on_gpu else step
    for _ in range(STEPS):
        load_batch()
        run()
    batchla.check()
    print(f"In {STEPS} steps the loss fell from {first_loss:.2f} to {float(loss):.2f}")
    assert float(loss) < first_loss / 1.5

    users[17] = USERS
    run()
    try:
        batchla.check()
    except IndexError as error:
        print("A bad user id was skipped, and reported:", error)
