"""The paper's equations in plain NumPy, for one prefix at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    exponentials = np.exp(x - x.max())
    return exponentials / exponentials.sum()


def gru(layer, embedded):
    """Equation 1."""
    from_input = np.split(layer.input_kernel.numpy(), 3)
    cell = layer.loop.cell
    from_state = [*np.split(cell.gate_kernel.numpy().T, 2), cell.state_kernel.numpy().T]
    w_r, w_z, w_h = (np.hstack(pair) for pair in zip(from_state, from_input, strict=True))
    v, states = np.zeros(layer.units), []
    for x in embedded:
        r = sigmoid(w_r @ np.r_[v, x])
        z = sigmoid(w_z @ np.r_[v, x])
        v = (1 - z) * v + z * np.tanh(w_h @ np.r_[r * v, x])
        states.append(v)
    return np.array(states)


def tail_encoding(states, is_tail):
    """Equation 2."""
    return np.array([v + 1 if tail else v for v, tail in zip(states, is_tail, strict=True)])


def attention(scores, last, keys):
    w0, w1, w2, b = (w.numpy() for w in (scores.w0, scores.w1, scores.w2, scores.bias))
    alpha = np.array([w0[:, 0] @ np.tanh(w1.T @ last + w2.T @ key + b) for key in keys])
    if scores.max_distance:
        distance = np.minimum(np.arange(len(keys))[::-1], scores.max_distance)
        alpha += scores.distance_bias.numpy()[distance]
    return alpha


def pooling(layer, states):
    """Equation 5, up to [S_l; S_g]."""
    alpha = attention(layer.scores, states[-1], states)
    return np.r_[states[-1], (softmax(alpha) if layer.normalize else alpha) @ states]


def factors(layer, states, is_tail):
    """Equations 3 and 4."""
    head = sigmoid(pooling(layer.pooling, tail_encoding(states, is_tail)) @ layer.w3.numpy()[:, 0])
    return np.array([head, 1 - head])


def tailnet(model, prefix):
    """Equations 1 to 6."""
    head_size = model.vocabulary.head_size
    states = gru(model.encoder.gru, model.embeddings.numpy()[prefix])
    w4 = model.config.logit_scale * model.w4.numpy()
    c = w4 @ pooling(model.encoder.pooling, states)
    if model.preference is None:
        return softmax(c)
    r_head, r_tail = factors(model.preference, states, np.array(prefix) >= head_size)
    return softmax(c * np.where(np.arange(len(c)) < head_size, r_head, r_tail))


def loss(probabilities, target):
    """Equation 7."""
    y = np.eye(len(probabilities))[target]
    return -np.sum(y * np.log(probabilities) + (1 - y) * np.log(1 - probabilities))
