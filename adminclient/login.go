package adminclient

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

func readLogin(args *syntax.Args) action {
	var address, user, password string
	alias := login.Alias{Domain: login.DefaultDomain}
	for first := true; first || args.More(); first = false {
		switch args.Choice("SOURCEDB", "USERIDALIAS", "DOMAIN", "USERID", "PASSWORD") {
		case "SOURCEDB":
			if next := args.Peek(); next != "USERIDALIAS" && next != "USERID" {
				address = args.Text("an address in quotes")
			}
		case "USERIDALIAS":
			alias.Name = args.Text("an alias")
		case "DOMAIN":
			alias.Domain = args.Text("a domain")
		case "USERID":
			user = args.Text("a role")
		case "PASSWORD":
			password = args.Text("a password")
		}
	}
	if alias.Name == "" && address+user == "" || alias.Name != "" && user+password != "" || alias.Name == "" && alias.Domain != login.DefaultDomain {
		args.Failf("give either USERIDALIAS with its DOMAIN, or SOURCEDB with USERID and PASSWORD")
	}
	return func(ctx context.Context, c *Client) (err error) {
		c.database = nil // after a failure, nothing may go to the previous database
		name, location, _ := strings.Cut(user, "@")
		if address != "" { // some services' roles have an @ in their names
			name = user
		}
		entry := home.Credential{User: name, Location: location, Password: password}
		database := paramfile.Database{Address: entry.Address(address)}
		if alias.Name != "" {
			if database.Address, err = c.admin.Home.Address(alias, address); err != nil {
				return err
			}
		}
		err = c.logIn(ctx, database)
		if session.Code(err) != session.InvalidPassword && !mysql.IsDenied(err) || user == "" || password != "" || !c.options.Interactive {
			return err
		}
		if entry.Password, err = c.ask(ctx, "Password: ", true); err != nil {
			return err
		}
		return c.logIn(ctx, paramfile.Database{Address: entry.Address(address)})
	}
}

func (c *Client) logIn(ctx context.Context, database paramfile.Database) error {
	at, err := c.admin.Whereabouts(ctx, database)
	if err == nil {
		c.database = &database
		c.give(at)
	}
	return c.confirm(err, "Successfully logged into database %s.", at)
}

func (c *Client) loggedIn() (paramfile.Database, error) {
	if c.database == nil && c.job != nil && c.job.Login != "" {
		if err := c.logInForJob(context.Background()); err != nil { // its process ends with the request
			return paramfile.Database{}, err
		}
	}
	if c.database == nil {
		return paramfile.Database{}, errors.New("log in first: DBLOGIN SOURCEDB 'postgres://user@host/database', or DBLOGIN USERIDALIAS alias")
	}
	return *c.database, nil
}

// withLogin makes an action that needs DBLOGIN.
func withLogin(run func(context.Context, *Client, ops.Database) error) action {
	return func(ctx context.Context, c *Client) error {
		database, err := c.loggedIn()
		if err != nil {
			return err
		}
		return c.admin.On(ctx, database, func(d ops.Database) error { return run(ctx, c, d) })
	}
}

func addStore(ctx context.Context, c *Client) error {
	return c.confirm(c.admin.CreateStore(ctx), "Credential store created in dircrd.")
}

func readCredential(args *syntax.Args) (e home.Credential, hasPassword bool) {
	args.Choice("USER")
	e.User, e.Domain = args.Text("a user, such as trailgate@host:5432/database"), login.DefaultDomain
	if at := strings.LastIndexByte(e.User, '@'); at >= 0 {
		e.User, e.Location = e.User[:at], e.User[at+1:]
	}
	if e.User == "" || strings.ContainsAny(e.User, ":/") {
		args.Failf("expected user@host:port/database, with any password after PASSWORD")
	}
	for args.More() {
		switch args.Choice("PASSWORD", "NOPASSWORD", "ALIAS", "DOMAIN") {
		case "PASSWORD":
			e.Password, hasPassword = args.Text("a password"), true
		case "NOPASSWORD":
			hasPassword = true
		case "ALIAS":
			e.Name = args.Text("an alias")
		case "DOMAIN":
			e.Domain = args.Text("a domain")
		}
	}
	e.Name = cmp.Or(e.Name, e.User)
	return e, hasPassword
}

func readAlterStore(args *syntax.Args) action {
	verb := args.Choice("ADD", "REPLACE", "DELETE")
	forced := verb == "DELETE" && args.TrimMark() // a password may end in one
	entry, hasPassword := readCredential(args)
	return func(ctx context.Context, c *Client) (err error) {
		switch {
		case verb == "DELETE":
			admin := c.admin
			admin.Approve = func(loss string) error { return c.approve(ctx, loss, forced) }
			return c.confirm(admin.DeleteCredential(ctx, entry), "Credential store altered.")
		case hasPassword:
		case !c.options.Interactive:
			return errors.New("there is no terminal to ask for the password: give PASSWORD, or NOPASSWORD")
		default:
			if entry.Password, err = c.ask(ctx, "Password: ", true); err != nil {
				return err
			}
		}
		return c.confirm(c.admin.PutCredential(ctx, entry, verb == "REPLACE"), "Credential store altered.")
	}
}

func readInfoStore(args *syntax.Args) action {
	var domain string
	if args.Accept("DOMAIN") {
		domain = args.Text("a domain")
	}
	return func(_ context.Context, c *Client) error {
		aliases, err := c.admin.Aliases(domain)
		for i, a := range aliases {
			if i == 0 || a.Domain != aliases[i-1].Domain {
				c.say("Domain: %s", a.Domain)
			}
			c.say("  Alias: %s\n  Userid: %s", a.Name, strings.TrimSuffix(a.User+"@"+a.Location, "@"))
		}
		if list(c, aliases); len(aliases) == 0 {
			return c.confirm(err, "There are no aliases.")
		}
		return err
	}
}
