package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/tokenizer"
)

// generation is one run of the subcommand.
type generation struct {
	languageFlags
	beams      int
	chat       bool
	toolsFile  string
	toolChoice string
}

func generateCommand() *cobra.Command {
	var g generation
	cmd := &cobra.Command{
		Use:   "generate MODEL PROMPT",
		Short: "Continue a text with a language model",
		Long: "Print the continuation of PROMPT as it is made, and then the speed on standard error.\n" +
			"MODEL is a folder, a .gguf file, or a name on the Hugging Face Hub.\n" +
			"T5 and BART write a new text from PROMPT, and follow their generation_config.json where no flag is given.\n" +
			"Put -- before a PROMPT that starts with a dash.",
		Example: "  tenon generate openai-community/gpt2 \"The tenon fits\" --max-tokens 40\n" +
			"  tenon generate HuggingFaceTB/SmolLM2-135M-Instruct --chat \"What is a mortise?\"\n" +
			"  tenon generate google-t5/t5-small --beams 4 \"translate English to German: Good morning\"",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("generate needs a MODEL and one PROMPT, in quotes if it has spaces")
			}
			for _, name := range []string{"system", "thinking", "tools", "tool-choice"} {
				if cmd.Flags().Changed(name) && !g.chat {
					return fmt.Errorf("--%s needs --chat", name)
				}
			}
			g.LogProbabilities = cmd.Flags().Changed("logprobs")
			if err := g.settle(cmd); err != nil || g.beams == 0 {
				return err
			}
			drawing := lm.GenerateOptions{Temperature: g.Temperature, TopK: g.TopK, TopP: g.TopP, MinP: g.MinP}
			return seq2seq.GenerateOptions{GenerateOptions: drawing, Beams: g.beams}.Check()
		},
		RunE: action(func(cmd *cobra.Command, args []string) error { return g.run(cmd, args[0], args[1]) }),
	}
	flags := cmd.Flags()
	flags.IntVar(&g.MaxTokens, "max-tokens", 256, "stop after `N` tokens")
	g.add(cmd, "1 with --top-k, --top-p or --min-p, or else 0")
	flags.IntVar(&g.beams, "beams", 0, "for T5 and BART, search with `N` beams; 1 is greedy (default: the model's)")
	flags.BoolVar(&g.chat, "chat", false, "answer PROMPT as a user's message, through the model's chat template")
	flags.StringVar(&g.toolsFile, "tools", "", "offer the tools in the JSON `FILE`, and print calls as lines of JSON")
	flags.StringVar(&g.toolChoice, "tool-choice", "auto", "`WHICH` tool to call: auto, required, none, or its name")
	flags.IntVar(&g.Alternatives, "logprobs", 0,
		"print each token as a line of JSON, with its log-probability and the `N` likeliest alternatives")
	return cmd
}

func (g generation) run(cmd *cobra.Command, name, prompt string) error {
	if !utf8.ValidString(prompt) {
		return errors.New("the prompt is not UTF-8")
	}
	loaded, err := g.load(cmd, name)
	if err != nil || g.MaxTokens == 0 {
		return err
	}
	g.Stats = new(lm.Stats)
	pieces, contextLength, err := g.pieces(cmd, loaded, prompt)
	if err != nil {
		return err
	}
	p := piecePrinter{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), tokensOnly: g.LogProbabilities}
	if err := p.printAll(pieces); err != nil {
		return err
	}
	reportSpeed(cmd.ErrOrStderr(), g.Stats, contextLength)
	return incomplete(g.GenerateOptions)
}

// pieces returns a model's output, and its context length.
func (g generation) pieces(cmd *cobra.Command, m *models.Model, prompt string) (pieces, int, error) {
	ctx, o := cmd.Context(), g.GenerateOptions
	switch {
	case m.Seq2Seq != nil && g.chat:
		return nil, 0, errors.New("T5 and BART have no chat template; leave out --chat")
	case m.Seq2Seq != nil && g.LogProbabilities:
		return nil, 0, errors.New("--logprobs is not for T5 and BART")
	case m.Seq2Seq != nil:
		if !cmd.Flags().Changed("max-tokens") && m.Seq2Seq.Defaults().MaxTokens > 0 {
			o.MaxTokens = 0
		}
		if g.beams == 0 && cmd.Flags().Changed("temperature") && o.Temperature == 0 {
			g.beams = m.Seq2Seq.Defaults().Beams // and so no draws, whatever the config says
		}
		texts := m.Seq2Seq.Complete(ctx, prompt, seq2seq.GenerateOptions{GenerateOptions: o, Beams: g.beams})
		return asPieces(texts), m.Seq2Seq.ContextLength(), nil
	case g.beams > 1:
		return nil, 0, errors.New("--beams is only for T5 and BART")
	case g.chat:
		answer, err := g.answer(cmd, m.Language, prompt)
		return answer, m.Language.ContextLength(), err
	}
	t, err := m.Language.Tokenizer()
	if err != nil {
		return nil, 0, err
	}
	encoding, err := t.Encode(prompt, tokenizer.EncodeOptions{})
	return m.Language.Continue(ctx, encoding.IDs, o), m.Language.ContextLength(), err
}

func (g generation) answer(cmd *cobra.Command, model *lm.Model, prompt string) (_ pieces, err error) {
	o := lm.AnswerOptions{GenerateOptions: g.GenerateOptions, Variables: g.variables(cmd)}
	switch g.toolChoice {
	case "auto":
	case "required":
		o.ToolChoice = lm.ToolChoiceRequired
	case "none":
		o.ToolChoice = lm.ToolChoiceNone
	default:
		o.ToolName = g.toolChoice
	}
	if cmd.Flags().Changed("tools") {
		o.Tools, err = readTools(g.toolsFile)
	}
	return model.Answer(cmd.Context(), append(g.opening(), tokenizer.Message{Role: "user", Content: prompt}), o), err
}

// readTools reads a list of tools, each bare or in OpenAI's wrapping.
func readTools(path string) (tools []tokenizer.Tool, err error) {
	var list []struct {
		tokenizer.Tool
		Function *tokenizer.Tool
	}
	err = textfile.ReadJSON(path, &list)
	for _, entry := range list {
		tools = append(tools, *cmp.Or(entry.Function, &entry.Tool))
	}
	return tools, err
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
