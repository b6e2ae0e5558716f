package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// languageFlags are those that generate and chat share.
type languageFlags struct {
	lm.GenerateOptions
	schemaFile string
	system     string
	thinking   bool
	quantize   string
}

func (f *languageFlags) add(cmd *cobra.Command, defaultTemperature string) {
	flags := cmd.Flags()
	flags.Float64Var(&f.Temperature, "temperature", 0,
		"draw tokens at temperature `T`; 0 takes the likeliest (default: "+defaultTemperature+")")
	flags.IntVar(&f.TopK, "top-k", 0, "draw from the `K` likeliest tokens")
	flags.Float64Var(&f.TopP, "top-p", 0, "draw from the likeliest tokens that have probability `P` in all")
	flags.Float64Var(&f.MinP, "min-p", 0, "draw from tokens that have at least `P` times the likeliest's probability")
	flags.Uint64Var(&f.Seed, "seed", 0, "make the draws from seed `N` (default: a new one each time)")
	flags.Float64Var(&f.RepetitionPenalty, "repetition-penalty", 0,
		"weaken the logits of tokens in the prompt or the output by factor `F`")
	flags.Float64Var(&f.PresencePenalty, "presence-penalty", 0, "take `X` from the logit of each token in the output")
	flags.Float64Var(&f.FrequencyPenalty, "frequency-penalty", 0, "take `X` from a logit for each use of its token")
	f.LogitBias = map[int32]float64{}
	flags.Var(logitBias(f.LogitBias), "logit-bias", "add to a token's logit, or ban it with -inf; repeat it for each")
	flags.StringArrayVar(&f.Stop, "stop", nil, "end the output before `TEXT`; repeat it for each")
	flags.StringVar(&f.schemaFile, "schema", "", "hold the output to the JSON Schema in `FILE`")
	flags.StringVar(&f.Pattern, "pattern", "", "hold the output to the regular expression `RE`")
	flags.StringVar(&f.system, "system", "", "begin the conversation with the system prompt `TEXT`")
	flags.BoolVar(&f.thinking, "thinking", false, "turn the model's reasoning on, or off with --thinking=false")
	flags.StringVar(&f.quantize, "quantize", "", "round the weights to `FORMAT`: "+blockFormatNames)
	cmd.MarkFlagsMutuallyExclusive("schema", "pattern")
}

// settle checks the flags, and gives a temperature or a seed of 0 its meaning.
func (f *languageFlags) settle(cmd *cobra.Command) error {
	if _, known := blockFormats[strings.ToLower(f.quantize)]; !known {
		return fmt.Errorf("--quantize takes one of %s, not %q", blockFormatNames, f.quantize)
	}
	if !utf8.ValidString(f.system) {
		return errors.New("the system prompt is not UTF-8")
	}
	err := f.Check()
	if f.Temperature == 0 && cmd.Flags().Changed("temperature") {
		f.GenerateOptions = f.Greedy()
	}
	f.Seeded = cmd.Flags().Changed("seed")
	return err
}

// load reads the schema, and then the model.
func (f *languageFlags) load(cmd *cobra.Command, name string) (*models.Model, error) {
	if cmd.Flags().Changed("schema") {
		var schema json.RawMessage
		if err := textfile.ReadJSON(f.schemaFile, &schema); err != nil {
			return nil, err
		}
		f.Schema = schema
	}
	compile, err := deviceOptions(cmd)
	if err != nil {
		return nil, err
	}
	format := blockFormats[strings.ToLower(f.quantize)]
	opts := models.Options{Task: "generate", Quantize: format, Progress: progressWriter(cmd), Compile: compile}
	return loadAdapted(cmd, name, opts)
}

// over returns the options with the model's defaults where no flag was given.
func (f *languageFlags) over(cmd *cobra.Command, defaults lm.GenerateOptions) lm.GenerateOptions {
	o, given := f.GenerateOptions, cmd.Flags().Changed
	if o.Temperature == 0 && given("temperature") {
		defaults = defaults.Greedy()
	}
	for name, take := range map[string]func(){
		"temperature":        func() { o.Temperature = defaults.Temperature },
		"top-k":              func() { o.TopK = defaults.TopK },
		"top-p":              func() { o.TopP = defaults.TopP },
		"min-p":              func() { o.MinP = defaults.MinP },
		"repetition-penalty": func() { o.RepetitionPenalty = defaults.RepetitionPenalty },
		"presence-penalty":   func() { o.PresencePenalty = defaults.PresencePenalty },
		"frequency-penalty":  func() { o.FrequencyPenalty = defaults.FrequencyPenalty },
	} {
		if !given(name) {
			take()
		}
	}
	return o
}

// variables leaves reasoning to the template unless the flag was given.
func (f *languageFlags) variables(cmd *cobra.Command) map[string]any {
	if !cmd.Flags().Changed("thinking") {
		return nil
	}
	return map[string]any{"enable_thinking": f.thinking}
}

// opening returns the messages that come before the user's first.
func (f *languageFlags) opening() []tokenizer.Message {
	if f.system == "" {
		return nil
	}
	return []tokenizer.Message{{Role: "system", Content: f.system}}
}

// incomplete is the error for output that ended before it met its schema or pattern, and otherwise nil.
func incomplete(o lm.GenerateOptions) error {
	if o.Stats.Finish != lm.FinishLength || len(o.Schema) == 0 && o.Pattern == "" {
		return nil
	}
	if o.Stats.ContextFull {
		return errors.New("the context was full before the output was complete")
	}
	return fmt.Errorf("the output was not complete after %d tokens; raise --max-tokens", o.Stats.Tokens)
}

// logitBias is the flag --logit-bias.
type logitBias map[int32]float64

func (logitBias) Type() string { return "ID=X" }

func (logitBias) String() string { return "" }

func (b logitBias) Set(text string) error {
	token, number, _ := strings.Cut(text, "=")
	id, badID := strconv.ParseInt(token, 10, 32)
	bias, badBias := strconv.ParseFloat(number, 64)
	if badID != nil || badBias != nil {
		return errors.New("expected a token's id and a number, as in 13=-2.5")
	}
	b[int32(id)] = bias
	return nil
}
