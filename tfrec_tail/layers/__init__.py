"""Keras layers for sessions, written in `keras.ops` alone.

A row of clicks may hold several sessions end to end: `starts`, bool `[rows, length]`, marks the
first click of each. Without it a row is one session. Output `t` depends only on the clicks of its
own session up to `t`, so one pass serves every prefix.

With `last_only=True`, a layer answers only for the prefix that ends its row, as serving needs: the
output has one place where it would have `length`.

A Keras mask on the first input hides padding. Keras passes it as `mask` when a call has one tensor,
and as `<first argument>_mask` when it has several.
"""
