"""Right solutions that are written unlike ours: with einsum, loops, fixed counts, and helpers of their own.

The tests append this to the stubs, and seed their bugs in it. So the bugs that are named are not the checker's own.
"""

SOURCE = """
import random

RATE = 0.15


def attention(q, k, v, mask=None):
    logits = torch.einsum("bhqd,bhkd->bhqk", q, k) * q.size(3) ** -0.5
    if mask is not None:
        logits = torch.where(mask, logits, torch.tensor(-1e9))
    probs = F.softmax(logits, 3)
    return torch.einsum("bhqk,bhkd->bhqd", probs, v), probs


def causal_mask(n):
    return torch.ones(n, n).tril(0).bool()


def padding_mask(lengths, length):
    rows = [[at < int(count) for at in range(length)] for count in lengths]
    return torch.tensor(rows).view(-1, 1, 1, length)


def multi_head(self, x, context, mask=None):
    batch, _, width = x.shape
    d = width // self.heads
    projected = self.query(x), self.key(context), self.value(context)
    q, k, v = (one.view(batch, -1, self.heads, d).permute(0, 2, 1, 3) for one in projected)
    out = attention(q, k, v, mask=mask)[0]
    return self.output(out.permute(0, 2, 1, 3).reshape(batch, -1, width))


def sinusoidal_positions(length, width):
    table = torch.zeros(length, width)
    rates = torch.exp(torch.arange(0, width, 2).float() * (-math.log(10000.0) / width))
    for pos in range(length):
        table[pos, 0::2] = torch.sin(pos * rates)
        table[pos, 1::2] = torch.cos(pos * rates)
    return table


def embed(self, ids, segment_ids):
    total = self.tokens.weight[ids] + self.segments(segment_ids) + self.positions.weight[: ids.size(1)]
    return self.norm(total)


def feed_forward(self, x):
    return self.down_proj(F.gelu(self.up_proj(x), approximate="tanh"))


def block(self, x, mask=None):
    attended = self.attention_norm(self.attention(x, context=x, mask=mask) + x)
    return self.mlp_norm(self.mlp(attended) + attended)


def mask_tokens(ids, special, mask_id, vocab_size, generator):
    rng = random.Random(int(torch.randint(10**9, (1,), generator=generator)))
    inputs, labels = ids.tolist(), [[-100] * ids.shape[1] for _ in ids]
    for row, flags in enumerate(special.tolist()):
        candidates = [at for at, flag in enumerate(flags) if not flag]
        for at in rng.sample(candidates, max(1, round(RATE * len(candidates)))):
            labels[row][at] = inputs[row][at]
            if rng.random() < 0.8:
                inputs[row][at] = mask_id
            elif rng.random() < 0.5:
                inputs[row][at] = rng.randrange(vocab_size)
    return torch.tensor(inputs), torch.tensor(labels)


def heads(self, hidden, embeddings):
    words = F.linear(self.norm(F.gelu(self.transform(hidden))), embeddings, self.bias)
    return [words, self.next_sentence(self.pooler(hidden[:, 0, :]).tanh())]


def pretraining_loss(mlm_logits, labels, nsp_logits, nsp_labels):
    chosen = labels != -100
    surprise = -mlm_logits[chosen].log_softmax(-1).gather(1, labels[chosen][:, None])
    return surprise.mean() + nn.CrossEntropyLoss()(nsp_logits, nsp_labels)


def whole_bert(self, ids, segment_ids, lengths):
    x, visible = self.embeddings(ids, segment_ids), padding_mask(lengths, ids.size(1))
    for index in range(len(self.layers)):
        x = self.layers[index](x, visible)
    return self.pretraining_heads(x, self.embeddings.tokens.weight)


def decoder_block(self, y, memory):
    y = self.attention_norm(y + self.attention(y, y, causal_mask(y.size(1))[None, None]))
    y = self.cross_attention_norm(y + self.cross_attention(y, memory, None))
    return self.mlp_norm(y + self.mlp(y))


def train_step(model, optimizer, source, target, start_id):
    model.train()
    shifted = F.pad(target, (1, -1), value=start_id)
    loss = F.cross_entropy(model(source, shifted).transpose(1, 2), target)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


@torch.no_grad()
def greedy_decode(model, source, start_id, length):
    out = torch.full((source.size(0), length + 1), start_id, dtype=torch.int32)
    for at in range(length):
        out[:, at + 1] = model(source, out[:, : at + 1])[:, at].max(-1).indices
    return out[:, 1:]


def encoder_decoder(self, source, decoder_input):
    memory, y = (self.tokens(ids) + sinusoidal_positions(ids.size(1), self.width) for ids in (source, decoder_input))
    for layer in self.encoder:
        memory = layer(memory, None)
    for layer in self.decoder:
        y = layer(y, memory)
    return self.output(y)


MultiHeadAttention.forward, Embeddings.forward, FeedForward.forward = multi_head, embed, feed_forward
Block.forward, PretrainingHeads.forward, Bert.forward = block, heads, whole_bert
DecoderBlock.forward, EncoderDecoder.forward = decoder_block, encoder_decoder
"""

FUSED_ATTENTION = """
def attention(q, k, v, mask=None):
    identity = torch.eye(k.shape[-2]).expand(*k.shape[:-1], -1)
    return tuple(F.scaled_dot_product_attention(q, k, values, attn_mask=mask) for values in (v, identity))
"""
NUMPY_POSITIONS = """
def sinusoidal_positions(length, width):
    import numpy as np
    angle = np.arange(length)[:, None] / np.power(10000, 2 * (np.arange(width) // 2) / width)
    return torch.from_numpy(np.where(np.arange(width) % 2, np.cos(angle), np.sin(angle)))
"""
ONE_HEAD_AT_A_TIME = """
def one_at_a_time(self, x, context, mask=None):
    parts = (one.unsqueeze(1).chunk(self.heads, -1) for one in (self.query(x), self.key(context), self.value(context)))
    return self.output(torch.cat([attention(*qkv, mask)[0][:, 0] for qkv in zip(*parts)], -1))
MultiHeadAttention.forward = one_at_a_time
"""
EXACT_COUNTS = """
def mask_tokens(ids, special, mask_id, vocab_size, generator):
    inputs, labels = ids.clone(), torch.full_like(ids, -100)
    for row in range(len(ids)):
        free = (~special[row]).nonzero()[:, 0]
        chosen = free[torch.randperm(len(free), generator=generator)[: int(0.15 * len(free))]]
        labels[row, chosen] = ids[row, chosen]
        masks, randoms = int(0.8 * len(chosen)), int(0.1 * len(chosen))
        inputs[row, chosen[:masks]] = mask_id
        inputs[row, chosen[masks : masks + randoms]] = torch.randint(5, vocab_size, (randoms,), generator=generator)
    return inputs, labels
"""
BERNOULLI = """
def mask_tokens(ids, special, mask_id, vocab_size, generator):
    def draw(p):
        return torch.bernoulli(torch.full(ids.shape, p), generator=generator).bool()
    chosen = draw(0.15).masked_fill(special, False)
    masked = chosen & draw(0.8)
    replaced = chosen & ~masked & draw(0.5)
    inputs = ids.masked_fill(masked, mask_id)
    inputs[replaced] = torch.randint(vocab_size, ids.shape, generator=generator)[replaced]
    return inputs, ids.masked_fill(~chosen, -100)
"""
