package tokenizer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A decodeStep rewrites tokens as they arrive, and may reuse their slice.
// Unless flush is set it may hold some back for its next call.
type decodeStep func(tokens []string, flush bool) []string

// A decoder turns tokens into pieces of text in steps, each started afresh for each text.
type decoder struct {
	steps []func() decodeStep
	fused bool // the steps so far leave one long token, which the next sees in pieces
}

func (d *decoder) read(raw json.RawMessage) error {
	parts, err := readParts("decoder", "decoders", raw)
	if err != nil {
		return err
	}
	if isAbsent(raw) {
		d.steps = append(d.steps, startSpacing)
	}
	for _, p := range parts {
		if err := d.add(p); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) add(p part) (err error) {
	if d.fused && p.kind != "Strip" && p.kind != "Fuse" {
		return unsupportedError{"after Fuse or ByteLevel, decoder", p.kind}
	}
	var start func() decodeStep
	switch p.kind {
	case "Fuse":
		d.fused = true
		return nil
	case "ByteLevel":
		start, d.fused = startByteLevel, true
	case "ByteFallback":
		start = startByteFallback
	case "WordPiece":
		w := &wordPieceDecoder{Prefix: "##", Cleanup: true}
		start, err = w.start, p.settings(w)
	case "Metaspace":
		var m *metaspace
		m, err = newMetaspace(p)
		start = m.startDecoding
	case "Replace":
		var r replacer
		r, err = newReplacer(p)
		if err == nil && r.find.first == nil { // a Stream could not report its time limit
			return unsupportedError{"with a pattern that backtracks, decoder", p.kind}
		}
		start = func() decodeStep { return eachToken(r.apply) }
	case "BPEDecoder":
		s := &suffixDecoder{Suffix: "</w>", space: " "}
		start, err = s.start, p.settings(s)
	case "Strip":
		start, err = newStripDecoder(p, d.fused)
	default:
		return p.unsupported()
	}
	d.steps = append(d.steps, start)
	return err
}

func eachToken(rewrite func(string) string) decodeStep {
	return func(tokens []string, _ bool) []string {
		for i, token := range tokens {
			tokens[i] = rewrite(token)
		}
		return tokens
	}
}

// startSpacing puts a space between tokens, for a file that has no decoder.
func startSpacing() decodeStep {
	gap := ""
	return eachToken(func(token string) string {
		token, gap = gap+token, " "
		return token
	})
}

type wordPieceDecoder struct {
	Prefix  string `json:"prefix"`
	Cleanup bool   `json:"cleanup"`
}

// cleanups close up English punctuation and contractions. They apply in this
// order, each within one token.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func (d *wordPieceDecoder) start() decodeStep {
	first := true
	return eachToken(func(token string) string {
		if !first {
			var continues bool
			token, continues = strings.CutPrefix(token, d.Prefix)
			if !continues {
				token = " " + token
			}
		}
		first = false
		if d.Cleanup {
			for _, cleanup := range cleanups {
				token = strings.ReplaceAll(token, cleanup[0], cleanup[1])
			}
		}
		return token
	})
}

// suffixDecoder turns the suffix that ends a word into a space, except in the last token.
type suffixDecoder struct {
	Suffix string `json:"suffix"`
	space  string
}

func (d *suffixDecoder) start() decodeStep {
	var held []string
	return func(tokens []string, flush bool) []string {
		tokens, held = append(held, tokens...), nil
		last := len(tokens) - 1
		if last < 0 {
			return nil
		}
		for i, token := range tokens[:last] {
			tokens[i] = strings.ReplaceAll(token, d.Suffix, d.space)
		}
		if !flush {
			held = []string{tokens[last]}
			return tokens[:last]
		}
		tokens[last] = strings.ReplaceAll(tokens[last], d.Suffix, "")
		return tokens
	}
}

// startByteFallback holds a run of tokens such as <0xE4> until it ends,
// since one stray byte turns every byte of the run into U+FFFD.
func startByteFallback() decodeStep {
	var run []byte
	return func(tokens []string, flush bool) []string {
		out := make([]string, 0, len(tokens)+1)
		endRun := func() {
			if !utf8.Valid(run) {
				out = append(out, slices.Repeat([]string{"\ufffd"}, len(run))...)
			} else if len(run) > 0 {
				out = append(out, string(run))
			}
			run = run[:0]
		}
		for _, token := range tokens {
			if b, ok := byteOfToken(token); ok {
				run = append(run, b)
				continue
			}
			endRun()
			out = append(out, token)
		}
		if flush {
			endRun()
		}
		return out
	}
}

func byteOfToken(token string) (byte, bool) {
	if len(token) != len("<0x00>") || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}

// stripDecoder removes up to Start copies of Content from the start of each token.
type stripDecoder struct {
	Content string `json:"content"`
	Start   int    `json:"start"`
	Stop    int    `json:"stop"`

	fused bool
}

func newStripDecoder(p part, fused bool) (func() decodeStep, error) {
	s := &stripDecoder{fused: fused}
	switch err := p.settings(s); {
	case err != nil:
		return nil, err
	case utf8.RuneCountInString(s.Content) != 1:
		return nil, fmt.Errorf("decoder: Strip's content %q is not one character", s.Content)
	case s.Stop != 0:
		return nil, unsupportedError{"Strip decoder setting", "stop"}
	}
	return s.start, nil
}

func (s *stripDecoder) start() decodeStep {
	remaining := s.Start
	return eachToken(func(token string) string {
		for ; remaining > 0 && strings.HasPrefix(token, s.Content); remaining-- {
			token = token[len(s.Content):]
		}
		if !s.fused {
			remaining = s.Start
		} else if token != "" {
			remaining = 0
		}
		return token
	})
}
