package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/whisper"
)

// transcription is one run of the subcommand.
type transcription struct {
	whisper.TranscribeOptions
	format, quantize string
}

func transcribeCommand() *cobra.Command {
	var t transcription
	cmd := &cobra.Command{
		Use:   "transcribe MODEL [FILE...]",
		Short: "Turn speech into text",
		Long: "Print what is said in each WAV, FLAC or MP3 file, of any length: by default a line a file.\n" +
			"MODEL is a Whisper: a folder, or a name on the Hugging Face Hub.\n" +
			"A FILE of - is standard input. With no FILE, each line of standard input names one.",
		Example: "  tenon transcribe openai/whisper-base talk.mp3\n" +
			"  tenon transcribe openai/whisper-small film.flac --translate --format srt > film.srt",
		Args: func(_ *cobra.Command, args []string) error { return t.check(args) },
		RunE: action(func(cmd *cobra.Command, args []string) error { return t.run(cmd, args[0], args[1:]) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&t.format, "format", "text", "print `FORMAT`: text, json (a timed segment a line), srt or vtt")
	flags.StringVar(&t.Language, "language", "", "take the speech to be in `LANGUAGE`, such as fr (default: detect it)")
	flags.BoolVar(&t.Translate, "translate", false, "write the text in English")
	flags.IntVar(&t.Beams, "beams", 0, "search with `N` beams; 1 is greedy (default: the model's)")
	flags.StringVar(&t.quantize, "quantize", "", "round the weights to `FORMAT`: "+blockFormatNames)
	return cmd
}

func (t *transcription) check(args []string) error {
	t.format = strings.ToLower(t.format)
	format, knownFormat := transcriptFormats[t.format]
	_, knownBlocks := blockFormats[strings.ToLower(t.quantize)]
	switch {
	case len(args) == 0:
		return errors.New("transcribe needs a MODEL")
	case !knownFormat:
		return fmt.Errorf("--format takes text, json, srt or vtt, not %q", t.format)
	case format.single && len(args) != 2:
		return fmt.Errorf("--format %s takes one FILE", t.format)
	case !knownBlocks:
		return fmt.Errorf("--quantize takes one of %s, not %q", blockFormatNames, t.quantize)
	}
	return t.Check()
}

func (t *transcription) run(cmd *cobra.Command, name string, files []string) error {
	// A mistyped name should not wait for a download, or for the files before it.
	for _, file := range files {
		if _, err := os.Stat(file); err != nil && file != "-" {
			return err
		}
	}
	options, err := deviceOptions(cmd)
	if err != nil {
		return err
	}
	loaded, err := loadAdapted(cmd, name, models.Options{
		Task: "transcribe", Quantize: blockFormats[strings.ToLower(t.quantize)],
		Progress: progressWriter(cmd), Compile: options,
	})
	if err != nil {
		return err
	}
	groups := lineGroups(cmd.Context(), cmd.InOrStdin())
	if len(files) > 0 {
		groups = func(yield func([]string, error) bool) { yield(files, nil) }
	}
	for group, err := range groups {
		if err != nil {
			return err
		}
		for _, file := range group {
			if file == "" {
				continue // a blank line
			}
			if err := t.print(cmd, t.segments(cmd, loaded.Speech, file), file); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	return nil
}

func (t *transcription) segments(cmd *cobra.Command, m *whisper.Model, file string) iter.Seq2[whisper.Segment, error] {
	o := t.TranscribeOptions
	o.Timestamps = t.format != "text"
	// On a terminal the text itself shows the progress.
	if w := progressWriter(cmd); w != nil && !isTerminal(cmd.OutOrStdout()) {
		o.Progress = func(done, total time.Duration) { showHeard(w, done, total) }
	}
	if file == "-" {
		return m.TranscribeReader(cmd.Context(), cmd.InOrStdin(), o)
	}
	return m.TranscribeFile(cmd.Context(), file, o)
}

const eraseLine = "\r\x1b[K"

func showHeard(w io.Writer, done, total time.Duration) {
	fmt.Fprint(w, eraseLine, "heard ", done.Round(time.Second))
	if total > 0 {
		fmt.Fprint(w, " of ", total.Round(time.Second))
	}
}

func (t *transcription) print(cmd *cobra.Command, segments iter.Seq2[whisper.Segment, error], file string) error {
	if w := progressWriter(cmd); w != nil && !isTerminal(cmd.OutOrStdout()) {
		defer fmt.Fprint(w, eraseLine)
	}
	return transcriptFormats[t.format].write(cmd.OutOrStdout(), file, segments)
}
