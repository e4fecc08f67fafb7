"""Each baseline's paper in plain NumPy, for one prefix at a time: its next-item probabilities."""

import numpy as np

from reference import attention, gru, pooling, sigmoid, softmax


def linear(layer, x):
    return layer.kernel.numpy() @ x + (0 if layer.bias is None else layer.bias.numpy())


def attended(scores, query, keys):
    q, w1, w2, b = (w.numpy() for w in (scores.w0, scores.w1, scores.w2, scores.bias))
    return sum(q[:, 0] @ sigmoid(w1.T @ query + w2.T @ key + b) * key for key in keys)


def bpr_mf(model, prefix):
    vectors = model.embeddings.numpy()
    return softmax(vectors @ vectors[prefix].mean(axis=0))


def fpmc(model, prefix):
    as_user, as_last = np.hsplit(model.embeddings.numpy(), 2)
    for_user, for_last = np.hsplit(model.w4.numpy(), 2)
    return softmax(for_user @ as_user[prefix].mean(axis=0) + for_last @ as_last[prefix[-1]])


def gru4rec(model, prefix):
    vectors = model.embeddings.numpy()
    return softmax(vectors @ gru(model.encoder.gru, vectors[prefix])[-1])


def narm(model, prefix):
    net, vectors = model.encoder, model.embeddings.numpy()
    h = gru(net.gru, vectors[prefix])
    return softmax(vectors @ linear(net.bilinear, np.r_[h[-1], attended(net.attention, h[-1], h)]))


def stamp(model, prefix):
    net, vectors = model.encoder, model.embeddings.numpy()
    x = vectors[prefix]
    m_a = attended(net.attention, np.r_[x[-1], x.mean(axis=0)], x)
    h_s, h_t = np.tanh(linear(net.cell_a, m_a)), np.tanh(linear(net.cell_b, x[-1]))
    return softmax(np.einsum("d,d,id->i", h_s, h_t, vectors))


def repeatnet(model, prefix):
    net, decoder = model.encoder, model.pointer
    h = gru(net.gru, model.embeddings.numpy()[prefix])
    repeat, explore = softmax(linear(decoder.switch, pooling(decoder.pooling, h)[h.shape[1] :]))
    logits = model.w4.numpy() @ pooling(net.pooling, h)
    logits[prefix] = -np.inf
    back = np.bincount(prefix, softmax(attention(decoder.scores, h[-1], h)), len(logits))
    return repeat * back + explore * softmax(logits)


def sr_gnn(model, prefix):
    """The graph of this prefix alone, with its two normalised adjacency matrices."""
    net, vectors = model.encoder, model.embeddings.numpy()
    items, alias = np.unique(prefix, return_inverse=True)
    edges = np.zeros((len(items), len(items)))
    np.add.at(edges, (alias[:-1], alias[1:]), 1)
    a_out, a_in = (a / np.maximum(a.sum(axis=1, keepdims=True), 1) for a in (edges, edges.T))
    nodes = []
    for v, into, out in zip(
        *(a @ vectors[items] for a in (np.eye(len(items)), a_in, a_out)), strict=True
    ):
        z, r, candidate = np.split(linear(net.incoming, into) + linear(net.outgoing, out), 3)
        z, r = np.split(sigmoid(np.r_[z, r] + linear(net.gates, v)), 2)
        nodes.append((1 - z) * v + z * np.tanh(candidate + linear(net.candidate, r * v)))
    clicks = np.array(nodes)[alias]
    s_g = attended(net.attention, clicks[-1], clicks)
    return softmax(vectors @ linear(net.hybrid, np.r_[clicks[-1], s_g]))
