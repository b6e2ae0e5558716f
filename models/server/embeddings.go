package server

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"math"
)

// mostTexts bounds the texts of one request, as OpenAI does.
const mostTexts = 2048

func (h *Handler) embed(x *exchange) error {
	var name, format string
	var texts []string
	var dimensions int
	err := x.readJSON(fields{
		"model":           &name,
		"input":           stringOrStrings(mostTexts, &texts), // token ids would be those of OpenAI's tokenizer
		"encoding_format": oneOf(&format, "float", "base64"),
		"dimensions":      within(1, math.MaxInt32, &dimensions),
		"user":            ignored,
	})
	if err != nil {
		return err
	}
	m, err := h.modelFor("embed", name)
	switch {
	case err != nil:
		return err
	case len(texts) == 0:
		return badField("input", "needs a text")
	case dimensions > m.width():
		return badField("dimensions", "can be at most %d for this model", m.width())
	}
	vectors, tokens, err := m.embed(x.ctx, texts)
	if err != nil {
		return err
	}
	h.metrics.count(m, "prompt", tokens)
	data := make([]object, len(vectors))
	for i, vector := range vectors {
		if dimensions > 0 {
			vector = shortened(vector, dimensions)
		}
		data[i] = object{"object": "embedding", "index": i, "embedding": vector}
		if format == "base64" {
			bytes, _ := binary.Append(nil, binary.LittleEndian, vector) // floats cannot fail
			data[i]["embedding"] = base64.StdEncoding.EncodeToString(bytes)
		}
	}
	return x.sendJSON(object{"object": "list", "model": m.name, "data": data, "usage": readingUsage(tokens)})
}

func readingUsage(tokens int) object { return object{"prompt_tokens": tokens, "total_tokens": tokens} }

func (m *served) width() int {
	if m.Text == nil {
		return m.Vision.Width()
	}
	return m.Text.Width()
}

func (m *served) embed(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	if m.Text == nil {
		vectors, err = m.Vision.EmbedTexts(ctx, texts)
	} else {
		vectors, err = m.Text.WithProgress(func(_, total int) { tokens = total }).Embed(ctx, texts)
	}
	return vectors, tokens, err
}

// shortened keeps the first numbers of a vector. One of length 1 stays so, since clients take dot products for cosines.
func shortened(vector []float32, count int) []float32 {
	const rounding = 1e-3
	kept := vector[:count]
	whole, part := length(vector), length(kept)
	if count < len(vector) && math.Abs(whole-1) < rounding && part > 0 {
		for i, value := range kept {
			kept[i] = float32(float64(value) / part)
		}
	}
	return kept
}

func length(vector []float32) float64 {
	var squares float64
	for _, value := range vector {
		squares += float64(value) * float64(value)
	}
	return math.Sqrt(squares)
}
