package server

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/tenon-ml/tenon/models/lm"
)

const (
	// mostChoices bounds n times the number of prompts.
	mostChoices = 128
	// These are OpenAI's limits, but for the first, which is package lm's.
	mostStops        = 64
	mostAlternatives = 20
	mostPenalty      = 2
	mostBias         = 100
)

// sampling is what the requests for chats and for completions share. A nil field takes the model's default.
type sampling struct {
	model                string
	n                    int
	stream, includeUsage bool

	maxTokens, topK               *int
	temperature, topP, minP       *float64
	presence, frequency, repeated *float64
	seed                          *int64
	bias                          map[int32]float64
	stop                          []string

	schema       json.RawMessage
	pattern      string
	logprobs     bool
	alternatives int
}

func (s *sampling) fields() fields {
	s.n = 1
	return fields{
		"model":  &s.model,
		"n":      within(1, mostChoices, &s.n),
		"stream": &s.stream,
		"stream_options": fields{
			"include_usage":       &s.includeUsage,
			"include_obfuscation": only("false"),
		},
		"max_tokens":         optional(1, math.MaxInt32, &s.maxTokens),
		"temperature":        optional(0, 2, &s.temperature),
		"top_p":              optional(0, 1, &s.topP),
		"top_k":              optional(-1, math.MaxInt32, &s.topK),
		"min_p":              optional(0, 1, &s.minP),
		"presence_penalty":   optional(-mostPenalty, mostPenalty, &s.presence),
		"frequency_penalty":  optional(-mostPenalty, mostPenalty, &s.frequency),
		"repetition_penalty": optional(0.01, 100, &s.repeated),
		"seed":               &s.seed,
		"logit_bias":         reader(s.readBias),
		"stop":               stringOrStrings(mostStops, &s.stop),
		"response_format":    reader(s.readFormat),
		"user":               ignored,
	}
}

// optional is [within] for a number whose absence matters.
func optional[T int | float64](least, most T, into **T) reader {
	return func(name string, value json.RawMessage) error {
		*into = new(T)
		return within(least, most, *into)(name, value)
	}
}

func (s *sampling) readBias(name string, value json.RawMessage) error {
	var given map[string]float64
	if err := decode(name, value, &given); err != nil {
		return err
	}
	s.bias = make(map[int32]float64, len(given))
	for key, bias := range given {
		id, err := strconv.ParseInt(key, 10, 32)
		switch {
		case err != nil || id < 0:
			return badField(name, "takes the ids of tokens as its keys, not %.40q", key)
		case math.Abs(bias) > mostBias:
			return badField(name, "must be from -%d to %[1]d, not %v", mostBias, bias)
		}
		s.bias[int32(id)] = bias
	}
	return nil
}

func (s *sampling) readFormat(name string, value json.RawMessage) error {
	var kind string
	err := fields{
		"type": oneOf(&kind, "text", "json_object", "json_schema", "regex"),
		// The output is held to the schema whether or not that is asked for.
		"json_schema": fields{"schema": &s.schema, "name": ignored, "description": ignored, "strict": ignored},
		"regex":       &s.pattern,
	}.read(name, value)
	switch {
	case err != nil:
		return err
	case kind == "":
		return badField(name+".type", "is missing")
	case (kind == "json_schema") != (s.schema != nil):
		return badField(name+".json_schema.schema", "is needed for the type json_schema, and for no other")
	case (kind == "regex") != (s.pattern != ""):
		return badField(name+".regex", "is needed for the type regex, and for no other")
	case kind == "json_object":
		s.schema = json.RawMessage(`{"type": "object"}`)
	}
	return nil
}

// options lays the request over the model's generation_config.json.
func (s *sampling) options(m *served) (lm.GenerateOptions, error) {
	o, err := m.Language.Defaults()
	if err != nil {
		return o, err
	}
	for id := range s.bias {
		if size := m.Language.VocabSize(); int(id) >= size {
			return o, badField("logit_bias", "has the token %d, and the model's vocabulary has %d", id, size)
		}
	}
	override(&o.MaxTokens, s.maxTokens)
	override(&o.Temperature, s.temperature)
	override(&o.TopK, s.topK)
	override(&o.TopP, s.topP)
	override(&o.MinP, s.minP)
	override(&o.PresencePenalty, s.presence)
	override(&o.FrequencyPenalty, s.frequency)
	override(&o.RepetitionPenalty, s.repeated)
	o.TopK = max(o.TopK, 0) // other servers spell no limit as -1
	if isZero(s.temperature) || isZero(s.topP) {
		o = o.Greedy()
	}
	if s.seed != nil {
		o.Seed, o.Seeded = uint64(*s.seed), true
	}
	if o.LogitBias == nil {
		o.LogitBias = map[int32]float64{}
	}
	for id, bias := range s.bias {
		o.LogitBias[id] = bias
	}
	if s.stop != nil {
		o.Stop = s.stop
	}
	o.Schema, o.Pattern = s.schema, s.pattern
	o.LogProbabilities, o.Alternatives = s.logprobs, s.alternatives
	return o, o.Check()
}

func override[T any](option, given *T) {
	if given != nil {
		*option = *given
	}
}

func isZero(given *float64) bool { return given != nil && *given == 0 }
