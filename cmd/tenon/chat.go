package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func chatCommand() *cobra.Command {
	var f languageFlags
	cmd := &cobra.Command{
		Use:   "chat MODEL",
		Short: "Talk with a language model",
		Long: "Answer each line of standard input as the next message of one conversation.\n" +
			"MODEL is a folder, a .gguf file, or a name on the Hugging Face Hub. Its recommended sampling\n" +
			"applies where no flag is given. Answers go to standard output, and reasoning to standard error.\n" +
			"In a terminal, Ctrl-C stops an answer, /clear starts afresh, and Ctrl-D or /exit leaves.",
		Example: "  tenon chat HuggingFaceTB/SmolLM2-135M-Instruct --system \"You are a carpenter.\"\n" +
			"  tenon chat model.gguf --temperature 0 < questions.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("chat needs one MODEL, and reads messages from standard input")
			}
			return f.settle(cmd)
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			c, err := newConversation(cmd, &f, args[0])
			if err != nil {
				return err
			}
			if isTerminal(cmd.InOrStdin()) {
				// From here on a first Ctrl-C does not end the command, and SIGTERM ends the process.
				c.interrupts = make(chan os.Signal, 1)
				signal.Notify(c.interrupts, os.Interrupt)
				defer signal.Stop(c.interrupts)
				signal.Reset(syscall.SIGTERM)
				cmd.SetContext(context.WithoutCancel(cmd.Context()))
			}
			return c.run(cmd.Context(), cmd.InOrStdin())
		}),
	}
	cmd.Flags().IntVar(&f.MaxTokens, "max-tokens", 0, "stop each answer after `N` tokens (default: no limit)")
	f.add(cmd, "the model's")
	return cmd
}

type conversation struct {
	model   *lm.Model
	options lm.AnswerOptions
	opening []tokenizer.Message
	history []tokenizer.Message // questions, each with its answer

	out, notes io.Writer
	interrupts chan os.Signal // nil unless a person is typing
}

func newConversation(cmd *cobra.Command, f *languageFlags, name string) (*conversation, error) {
	loaded, err := f.load(cmd, name)
	if err != nil {
		return nil, err
	}
	if loaded.Language == nil {
		return nil, errors.New("T5 and BART have no chat template; use tenon generate")
	}
	if _, err := loaded.Language.ChatTemplate(); errors.Is(err, tokenizer.ErrNoChatTemplate) {
		return nil, fmt.Errorf("%w; use an instruction-tuned model, or tenon generate", tokenizer.ErrNoChatTemplate)
	}
	defaults, err := loaded.Language.Defaults()
	c := &conversation{model: loaded.Language, opening: f.opening(), out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
	c.options = lm.AnswerOptions{GenerateOptions: f.over(cmd, defaults), Variables: f.variables(cmd)}
	c.options.Stats = new(lm.Stats)
	return c, err
}

func (c *conversation) run(ctx context.Context, in io.Reader) error {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	lines := make(chan string)
	go func() { stop(sendLines(reading, in, lines)) }()
	typing := c.interrupts != nil
	for number := 1; ; number++ {
		if typing {
			fmt.Fprint(c.notes, "> ")
		}
		var line string
		select {
		case line = <-lines:
		case <-c.interrupts:
			fmt.Fprintln(c.notes)
			return nil
		case <-reading.Done():
			if typing {
				fmt.Fprintln(c.notes)
			}
			if err := context.Cause(reading); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
		switch command := strings.TrimSpace(line); {
		case command == "":
		case typing && command == "/exit":
			return nil
		case typing && command == "/clear":
			c.history = nil
		case typing:
			if err := c.turn(ctx, line); err != nil {
				fmt.Fprintln(c.notes, "tenon:", printable(err.Error()))
			}
		default:
			if err := c.turn(ctx, line); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
}

var errStopped = errors.New("stopped")

// turn adds to the history only a question that got some answer.
func (c *conversation) turn(ctx context.Context, text string) error {
	question := tokenizer.Message{Role: "user", Content: text}
	if err := c.makeRoom(question); err != nil {
		return err
	}
	ctx, end := c.interruptible(ctx)
	answer, err := c.answer(ctx, slices.Concat(c.opening, c.history, []tokenizer.Message{question}))
	end()
	if answer.Content != "" {
		c.history = append(c.history, question, answer)
	}
	switch stats := c.options.Stats; {
	case errors.Is(context.Cause(ctx), errStopped):
		return nil
	case err != nil:
		return err
	case stats.ContextFull:
		fmt.Fprintf(c.notes, "(the answer stopped at the context length of %d tokens)\n", c.model.ContextLength())
	case stats.Finish == lm.FinishLength:
		fmt.Fprintln(c.notes, "(the answer stopped at --max-tokens)")
	}
	return incomplete(c.options.GenerateOptions)
}

// interruptible returns a context that Ctrl-C cancels, until end is called.
func (c *conversation) interruptible(ctx context.Context) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-c.interrupts:
			cancel(errStopped)
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		cancel(nil)
		watcher.Wait()
	}
}

// answer filters control characters even into a pipe, which often ends at a terminal.
func (c *conversation) answer(ctx context.Context, messages []tokenizer.Message) (answer tokenizer.Message, _ error) {
	defer fmt.Fprintln(c.out)
	for piece, err := range c.model.Answer(ctx, messages, c.options) {
		if err != nil {
			return answer, err
		}
		first := answer.Content == "" && piece.Text != ""
		piece.AddTo(&answer)
		fmt.Fprint(c.notes, withoutControls(piece.Reasoning))
		if first && answer.Reasoning != "" {
			fmt.Fprint(c.notes, "\n\n")
		}
		if _, err := io.WriteString(c.out, withoutControls(piece.Text)); err != nil {
			return answer, err
		}
	}
	return answer, nil
}

// A prompt that fills more than crowded of the context is cut to roomy. Cutting well
// below the limit lets the next turns find their prefix in the cache.
const crowded, roomy = 0.75, 0.5

// makeRoom forgets the oldest exchanges, unless the question is too long even without them.
func (c *conversation) makeRoom(question tokenizer.Message) error {
	t, err := c.model.Tokenizer()
	if err != nil {
		return err
	}
	template, err := c.model.ChatTemplate()
	if err != nil {
		return err
	}
	opts := tokenizer.ChatOptions{AddGenerationPrompt: true, Variables: c.options.Variables}
	length := c.model.ContextLength()
	for kept, share := c.history, crowded; ; kept, share = kept[2:], roomy {
		prompt, err := t.EncodeChat(template, slices.Concat(c.opening, kept, []tokenizer.Message{question}), opts)
		if err != nil {
			return err
		}
		if len(kept) > 0 && float64(len(prompt.IDs)) > share*float64(length) {
			continue
		}
		if len(prompt.IDs) > length {
			return fmt.Errorf("the message makes %d tokens, and the context holds %d", len(prompt.IDs), length)
		}
		if dropped := len(c.history) - len(kept); dropped > 0 {
			fmt.Fprintf(c.notes, "(the context is nearly full, so the oldest %d messages are forgotten)\n", dropped)
		}
		c.history = kept
		return nil
	}
}
