// Trailgate replicates PostgreSQL through trail files.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/terminal"
)

type commandLine struct {
	Home string `help:"The folder that holds dirprm, dirdat and dirchk." env:"TRAILGATE_HOME" default:"." placeholder:"DIR" predictor:"file"`
	Log  string `help:"How standard error is logged to: text, json or none." enum:"text,json,none" default:"text" placeholder:"FORM"`

	Demo       demoCommand       `cmd:"" help:"Replicate a shop between two throwaway servers, and verify the copy."`
	Sync       syncCommand       `cmd:"" help:"Copy a live database to another, and keep the copy following."`
	Cutover    cutoverCommand    `cmd:"" help:"Finish the home's sync: verify the copy, and let go of the source."`
	Compare    compareCommand    `cmd:"" help:"Find the rows in which two databases differ, and repair them."`
	Admin      adminCommand      `cmd:"" help:"Set up, run and inspect groups, as in GGSCI."`
	Extract    extractCommand    `cmd:"" help:"Run an Extract: capture the source's changes into a trail."`
	Replicat   replicatCommand   `cmd:"" help:"Run a Replicat: apply a trail to the target."`
	Distpath   pathCommand       `cmd:"" help:"Run a DISTPATH: copy a trail to another home or to a bucket."`
	Manager    managerCommand    `cmd:"" help:"Run the Manager: restart groups, receive and purge trails, serve metrics."`
	Replay     replayCommand     `cmd:"" help:"Apply trail files without a home or a source, or print them as SQL."`
	Logdump    logdumpCommand    `cmd:"" help:"Show, count or verify the changes in trail files."`
	Checkprm   checkCommand      `cmd:"" help:"Check parameter files, without a connection."`
	Completion completionCommand `cmd:"" help:"Print the script that makes a shell complete these commands."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// environment is what every command gets.
type environment struct {
	home string
	log  hclog.Logger
	// plainLog is set if the log is text.
	plainLog bool
}

// processLog is for a process that has a LOGLEVEL of its own.
func (e environment) processLog(name string) hclog.Logger {
	e.log.SetLevel(hclog.Debug)
	return e.log.Named(name)
}

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() { os.Exit(run()) }

func run() int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("trailgate"), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("GoldenGate-style replication for PostgreSQL and YugabyteDB."))
	answerShell(parser)
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "trailgate: %s\nRun `trailgate --help`, or `trailgate COMMAND --help`.\n", terminal.Text(withoutSecrets(err.Error(), os.Args[1:])))
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command.BindTo(ctx, (*context.Context)(nil))
	log := hclog.NewNullLogger()
	if line.Log != "none" {
		log = logs.New(os.Stderr, line.Log == "json")
		log.SetLevel(hclog.Info)
	}
	switch err := command.Run(environment{home: line.Home, log: log, plainLog: line.Log == "text"}); {
	case err != nil && line.Log == "json":
		log.Error(describe(err))
		return exitFailed
	case err != nil:
		report(err)
		return exitFailed
	}
	return 0
}

// withoutSecrets hides the arguments that a usage error must not quote.
func withoutSecrets(message string, args []string) string {
	for _, arg := range args {
		if strings.Contains(arg, "@") || strings.Contains(strings.ToLower(arg), "password") {
			if flag, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(flag, "--") {
				arg = value
			}
			message = strings.ReplaceAll(message, arg, "***")
		}
	}
	return message
}

func report(err error) { fmt.Fprintln(os.Stderr, "trailgate:", terminal.Text(describe(err))) }

func describe(err error) string {
	return strings.ReplaceAll(withoutSecrets(err.Error(), urlsAmong(os.Args[1:])), context.Canceled.Error(), "interrupted before the end")
}

// urlsAmong finds addresses, which may have been given in place of a path. One
// inside an admin command is hidden by the parser.
func urlsAmong(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		before, _, found := strings.Cut(arg, "://")
		return !found || strings.Contains(before, " ")
	})
}
