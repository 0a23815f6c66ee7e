package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
)

// answerShell exits, if it is a shell that runs the program to complete a word.
func answerShell(parser *kong.Kong) {
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")),
		kongplete.WithPredictor("group", complete.PredictFunc(func(complete.Args) (names []string) {
			groups, _ := ops.Admin{Home: home.Home(cmp.Or(os.Getenv("TRAILGATE_HOME"), "."))}.Groups() // there is no way to complain
			for _, g := range groups {
				names = append(names, g.Name)
			}
			return names
		})))
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

var completionScripts = map[string]string{
	"bash": "complete -C trailgate trailgate",
	"zsh":  "#compdef trailgate\n" + `_trailgate() { compadd -- ${(f)"$(COMP_LINE="${words[1,CURRENT]}" trailgate)"} }` + "\ncompdef _trailgate trailgate\n" + `[[ $funcstack[1] == _trailgate ]] && _trailgate`,
	"fish": `complete -c trailgate -f -a '(env COMP_LINE=(commandline -cp) trailgate)'`,
}

func (c completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}
