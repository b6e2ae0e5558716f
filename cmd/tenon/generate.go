package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/tokenizer"
)

// generation is one run of the subcommand.
type generation struct {
	lm.GenerateOptions
	beams    int
	chat     bool
	quantize string
}

var blockFormats = map[string]tenon.BlockFormat{"": 0, "q8_0": tenon.Q8_0, "q5_0": tenon.Q5_0, "q4_0": tenon.Q4_0}

func generateCommand() *cobra.Command {
	var g generation
	cmd := &cobra.Command{
		Use:   "generate MODEL PROMPT",
		Short: "Continue a text with a language model",
		Long: "Print the continuation of PROMPT as it is made, and then the speed on standard error.\n" +
			"MODEL is a Llama, Qwen, GPT-2, T5 or BART: a folder, a .gguf file, or a name on the Hugging Face Hub.\n" +
			"T5 and BART write a new text from PROMPT, and follow their generation_config.json where no flag is given.\n" +
			"Put -- before a PROMPT that starts with a dash.",
		Example: "  tenon generate openai-community/gpt2 \"The tenon fits\" --max-tokens 40\n" +
			"  tenon generate HuggingFaceTB/SmolLM2-135M-Instruct --chat \"What is a mortise?\"\n" +
			"  tenon generate google/flan-t5-small --beams 4 \"Translate to German: Good morning\"",
		Args: func(cmd *cobra.Command, args []string) error {
			if g.Temperature == 0 && cmd.Flags().Changed("temperature") && g.Check() == nil {
				g.TopK, g.TopP = 0, 0 // or they would make it 1
			}
			_, known := blockFormats[strings.ToLower(g.quantize)]
			switch {
			case len(args) != 2:
				return errors.New("generate needs a MODEL and one PROMPT, in quotes if it has spaces")
			case !known:
				return fmt.Errorf("--quantize takes q8_0, q5_0 or q4_0, not %q", g.quantize)
			}
			return seq2seq.GenerateOptions{GenerateOptions: g.GenerateOptions, Beams: g.beams}.Check()
		},
		RunE: action(func(cmd *cobra.Command, args []string) error { return g.run(cmd, args[0], args[1]) }),
	}
	flags := cmd.Flags()
	flags.IntVar(&g.MaxTokens, "max-tokens", 256, "stop after `N` tokens")
	flags.Float64Var(&g.Temperature, "temperature", 0,
		"draw tokens at temperature `T`; 0 takes the likeliest (default: 1 with --top-k or --top-p, or else 0)")
	flags.IntVar(&g.TopK, "top-k", 0, "draw from the `K` likeliest tokens")
	flags.Float64Var(&g.TopP, "top-p", 0, "draw from the likeliest tokens that have probability `P` in all")
	flags.Uint64Var(&g.Seed, "seed", 0, "make the draws from seed `N` (default: a new one each time)")
	flags.IntVar(&g.beams, "beams", 0, "for T5 and BART, search with `N` beams; 1 is greedy (default: the model's)")
	flags.BoolVar(&g.chat, "chat", false, "answer PROMPT as a user's message, through the model's chat template")
	flags.StringVar(&g.quantize, "quantize", "", "round the weights to `FORMAT`: q8_0, q5_0 or q4_0")
	return cmd
}

func (g generation) run(cmd *cobra.Command, name, prompt string) error {
	if !utf8.ValidString(prompt) {
		return errors.New("the prompt is not UTF-8")
	}
	g.Seeded = cmd.Flags().Changed("seed")
	options, err := deviceOptions(cmd)
	if err != nil {
		return err
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	format := blockFormats[strings.ToLower(g.quantize)]
	loading := models.Options{Task: "generate", Quantize: format, Progress: progressWriter(cmd), Compile: options}
	loaded, err := models.Load(ctx, name, loading)
	if err != nil || g.MaxTokens == 0 {
		return err
	}
	g.Stats = new(lm.Stats)
	texts, contextLength, err := g.texts(cmd, loaded, prompt)
	if err != nil {
		return err
	}
	watched := isTerminal(out)
	for text, err := range texts {
		if watched {
			text = withoutControls(text)
		}
		if err == nil {
			_, err = io.WriteString(out, text)
		}
		if err != nil {
			return err
		}
	}
	if watched {
		fmt.Fprintln(out)
	}
	reportSpeed(cmd.ErrOrStderr(), g.Stats, contextLength)
	return nil
}

// texts returns the pieces of a model's output, and its context length.
func (g generation) texts(cmd *cobra.Command, m *models.Model, prompt string) (iter.Seq2[string, error], int, error) {
	ctx, o := cmd.Context(), g.GenerateOptions
	switch {
	case m.Seq2Seq != nil && g.chat:
		return nil, 0, errors.New("T5 and BART have no chat template; leave out --chat")
	case m.Seq2Seq != nil:
		if !cmd.Flags().Changed("max-tokens") && m.Seq2Seq.MaxTokens() > 0 {
			o.MaxTokens = 0
		}
		if g.beams == 0 && cmd.Flags().Changed("temperature") && o.Temperature == 0 {
			g.beams = m.Seq2Seq.Beams() // and so no draws, whatever the config says
		}
		texts := m.Seq2Seq.Complete(ctx, prompt, seq2seq.GenerateOptions{GenerateOptions: o, Beams: g.beams})
		return texts, m.Seq2Seq.ContextLength(), nil
	case g.beams > 1:
		return nil, 0, errors.New("--beams is only for T5 and BART")
	case g.chat:
		messages := []tokenizer.Message{{Role: "user", Content: prompt}}
		return m.Language.Chat(ctx, messages, o), m.Language.ContextLength(), nil
	}
	return m.Language.Complete(ctx, prompt, o), m.Language.ContextLength(), nil
}

// withoutControls keeps a model from commanding a terminal.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func reportSpeed(w io.Writer, s *lm.Stats, contextLength int) {
	if s.ContextFull {
		fmt.Fprintf(w, "stopped at the context length of %d tokens\n", contextLength)
	}
	rate := func(tokens int, took time.Duration) float64 { return float64(tokens) / max(took.Seconds(), 1e-9) }
	fmt.Fprintf(w, "prompt: %d at %.1f tokens/s", s.PromptTokens, rate(s.PromptTokens, s.PromptTime))
	if s.Steps > 0 {
		fmt.Fprintf(w, "; generated: %d at %.1f tokens/s", s.Steps+1, rate(s.Steps, s.StepTime))
	}
	fmt.Fprintln(w)
}
