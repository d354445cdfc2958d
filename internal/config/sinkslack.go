package config

// Slack is the block of a sink that posts to a channel, by bot token or by incoming webhook.
type Slack struct {
	Channel        string `yaml:"channel"`
	TokenFile      string `yaml:"tokenFile"`
	TokenEnv       string `yaml:"tokenEnv"`
	WebhookURLFile string `yaml:"webhookURLFile"`
	WebhookURLEnv  string `yaml:"webhookURLEnv"`
	// APIURL is the root of Slack's Web API. The default is https://slack.com/api/.
	APIURL string `yaml:"apiURL"`
}

// Token says where the bot token is.
func (s *Slack) Token() Secret { return Secret{s.TokenFile, s.TokenEnv} }

// WebhookURL says where the incoming webhook's address is.
func (s *Slack) WebhookURL() Secret { return Secret{s.WebhookURLFile, s.WebhookURLEnv} }

func (s *Slack) credential() Secret {
	if s.Token().IsSet() {
		return s.Token()
	}
	return s.WebhookURL()
}

func (s *Slack) validate() *mistake {
	switch {
	case countSet(s.TokenFile, s.TokenEnv, s.WebhookURLFile, s.WebhookURLEnv) != 1:
		return wrong("", "slack needs exactly one of tokenFile, tokenEnv, webhookURLFile and webhookURLEnv")
	case s.Token().IsSet() && s.Channel == "":
		return wrong("channel", `a Slack bot needs a channel; quote a name that starts with #, as in "#operators"`)
	case s.APIURL != "" && !isWebAddress(s.APIURL):
		return wrong("apiURL", "apiURL must be an address such as https://slack.com/api/")
	}
	return nil
}
