package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A postProcessor lays out one text, or two, among the model's special tokens.
type postProcessor struct {
	single, pair template
	trims        []trim
}

type template []templatePiece

type templatePiece struct {
	source pieceSource
	ids    []int32 // for specialIDs
	typeID int32
}

type pieceSource uint8

const (
	specialIDs pieceSource = iota
	firstText
	secondText
)

func (t template) specialCount() int {
	count := 0
	for _, piece := range t {
		count += len(piece.ids)
	}
	return count
}

func (p *postProcessor) fill(t template, first, second sequence, opts EncodeOptions) Encoding {
	size := len(first.ids) + len(second.ids) + t.specialCount()
	e := Encoding{IDs: make([]int32, 0, size), TypeIDs: make([]int32, 0, size)}
	if opts.Offsets {
		e.Spans = make([]Span, 0, size)
	}
	texts := [2]sequence{first, second}
	for _, piece := range t {
		if piece.source != specialIDs {
			which := int(piece.source - firstText)
			e.IDs = append(e.IDs, texts[which].ids...)
			if opts.Offsets {
				e.Spans = texts[which].appendSpans(e.Spans, which, p.trims)
			}
		} else if !opts.OmitSpecial {
			e.IDs = append(e.IDs, piece.ids...)
		}
		for len(e.TypeIDs) < len(e.IDs) {
			e.TypeIDs = append(e.TypeIDs, piece.typeID)
		}
		for opts.Offsets && len(e.Spans) < len(e.IDs) {
			e.Spans = append(e.Spans, Span{Word: -1, Sequence: -1})
		}
	}
	return e
}

func newPostProcessor(raw json.RawMessage) (postProcessor, error) {
	parts, err := readParts("post_processor", "processors", raw)
	if err != nil {
		return postProcessor{}, err
	}
	trims, err := readTrims(parts)
	if err != nil {
		return postProcessor{}, err
	}
	processor, err := readTemplates(parts)
	processor.trims = trims
	return processor, err
}

func readTrims(parts []part) ([]trim, error) {
	var trims []trim
	for _, p := range parts {
		if p.kind != "ByteLevel" && p.kind != "RobertaProcessing" {
			continue
		}
		spec := struct {
			Trim        bool `json:"trim_offsets"`
			PrefixSpace bool `json:"add_prefix_space"`
		}{true, true}
		if err := p.settings(&spec); err != nil {
			return nil, err
		}
		if spec.Trim {
			trims = append(trims, trim{spec.PrefixSpace})
		}
	}
	return trims, nil
}

func readTemplates(parts []part) (postProcessor, error) {
	// ByteLevel changes only the offsets of tokens.
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.kind == "ByteLevel" })
	if len(parts) == 0 {
		first, second := templatePiece{source: firstText}, templatePiece{source: secondText, typeID: 1}
		return postProcessor{single: template{first}, pair: template{first, second}}, nil
	}
	if len(parts) > 1 {
		return postProcessor{}, unsupportedError{"a second post_processor", parts[1].kind}
	}
	switch p := parts[0]; p.kind {
	case "BertProcessing", "RobertaProcessing":
		return newFixedProcessor(p)
	case "TemplateProcessing":
		return newTemplateProcessor(p)
	default:
		return postProcessor{}, p.unsupported()
	}
}

// newFixedProcessor writes out the templates that BERT's and RoBERTa's processors imply.
func newFixedProcessor(p part) (postProcessor, error) {
	var spec struct {
		CLS []json.RawMessage `json:"cls"`
		SEP []json.RawMessage `json:"sep"`
	}
	if err := p.settings(&spec); err != nil {
		return postProcessor{}, err
	}
	cls, sep := idOfPair(spec.CLS), idOfPair(spec.SEP)
	if cls == nil || sep == nil {
		return postProcessor{}, errors.New("post_processor: cls and sep must each be a token and its id")
	}
	single := template{{ids: cls}, {source: firstText}, {ids: sep}}
	rest := template{{source: secondText, typeID: 1}, {ids: sep, typeID: 1}}
	if p.kind == "RobertaProcessing" {
		rest = template{{ids: sep}, {source: secondText}, {ids: sep}}
	}
	return postProcessor{single: single, pair: slices.Concat(single, rest)}, nil
}

// idOfPair returns the id in a pair such as ["[SEP]", 102], or nil.
func idOfPair(pair []json.RawMessage) []int32 {
	id := int32(-1)
	if len(pair) != 2 || json.Unmarshal(pair[1], &id) != nil || id < 0 {
		return nil
	}
	return []int32{id}
}

type templateSpec struct {
	Single        []pieceSpec `json:"single"`
	Pair          []pieceSpec `json:"pair"`
	SpecialTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

type pieceSpec struct {
	Sequence, SpecialToken *struct {
		ID     string `json:"id"`
		TypeID uint16 `json:"type_id"`
	}
}

func newTemplateProcessor(p part) (postProcessor, error) {
	var spec templateSpec
	if err := p.settings(&spec); err != nil {
		return postProcessor{}, err
	}
	single, err := spec.build(spec.Single, "A")
	if err != nil {
		return postProcessor{}, fmt.Errorf("post_processor: single template: %w", err)
	}
	pair, err := spec.build(spec.Pair, "A", "B")
	if err != nil {
		return postProcessor{}, fmt.Errorf("post_processor: pair template: %w", err)
	}
	return postProcessor{single: single, pair: pair}, nil
}

// build requires each named sequence exactly once: otherwise a text would be
// lost, or the result would pass the maximum length.
func (spec *templateSpec) build(pieces []pieceSpec, sequences ...string) (template, error) {
	var t template
	var used []string
	for _, piece := range pieces {
		switch text, special := piece.Sequence, piece.SpecialToken; {
		case text != nil:
			source := firstText
			if text.ID == "B" {
				source = secondText
			}
			used = append(used, text.ID)
			t = append(t, templatePiece{source: source, typeID: int32(text.TypeID)})
		case special != nil:
			token, ok := spec.SpecialTokens[special.ID]
			if !ok || slices.ContainsFunc(token.IDs, func(id int32) bool { return id < 0 }) {
				return nil, fmt.Errorf("special_tokens has no valid ids for %q", special.ID)
			}
			t = append(t, templatePiece{ids: token.IDs, typeID: int32(special.TypeID)})
		default:
			return nil, errors.New("a piece is neither a Sequence nor a SpecialToken")
		}
	}
	slices.Sort(used)
	if !slices.Equal(used, sequences) {
		return nil, fmt.Errorf("has the sequences %q, want %q", used, sequences)
	}
	return t, nil
}
