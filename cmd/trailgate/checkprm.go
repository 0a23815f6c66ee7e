package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/paramfile"
)

type checkCommand struct {
	Files []string `arg:"" name:"file" predictor:"file" help:"Parameter files. GLOBALS and included files are the home's."`
	JSON  bool     `help:"Print an array of {file, line, column, kind, message}."`
}

func (c checkCommand) Run(env environment) error {
	findings, failed := []*paramfile.Finding{}, 0
	seen := map[paramfile.Finding]bool{} // GLOBALS and libraries are read for each file
	out := terminal.Writer(os.Stdout)
	for _, file := range c.Files {
		path := file
		if _, err := os.Stat(path); err != nil {
			path = home.Home(env.home).Path(file)
		}
		found, err := home.Home(env.home).Check(path, nil)
		if err != nil {
			found = append(found, &paramfile.Finding{File: path, Line: 1, Column: 1, Kind: syntax.Invalid, Message: withoutSecrets(err.Error(), c.Files), Caret: -1})
		}
		runs := true
		for _, f := range found {
			if runs = runs && f.Kind == syntax.Ignored; !seen[*f] {
				seen[*f], findings = true, append(findings, f)
				c.print(out, f)
			}
		}
		if !runs {
			failed++
		} else if !c.JSON {
			fmt.Fprintf(out, "%s: OK\n", path)
		}
	}
	if c.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(findings); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d files cannot run", failed, len(c.Files))
	}
	return nil
}

func (c checkCommand) print(out io.Writer, f *paramfile.Finding) {
	if c.JSON {
		return
	}
	fmt.Fprintf(out, "%s:%d:%d: %s: %s\n", f.File, f.Line, f.Column, f.Kind, f.Message)
	if f.Text != "" {
		fmt.Fprintf(out, "    %s\n", f.Text)
	}
	if f.Caret >= 0 {
		fmt.Fprintf(out, "    %s^\n", strings.Repeat(" ", f.Caret))
	}
}
