package config

// Webhook is the block of a sink that posts signed JSON to an address.
type Webhook struct {
	URL        string `yaml:"url"`
	SecretFile string `yaml:"secretFile"`
	SecretEnv  string `yaml:"secretEnv"`
}

// Secret says where the key that signs the posts is.
func (w *Webhook) Secret() Secret { return Secret{w.SecretFile, w.SecretEnv} }

func (w *Webhook) credential() Secret { return w.Secret() }

func (w *Webhook) validate() *mistake {
	switch {
	case !isWebAddress(w.URL):
		return wrong("url", "webhook needs an http or https url, with no credentials in it")
	case countSet(w.SecretFile, w.SecretEnv) != 1:
		return wrong("secretEnv", "webhook needs exactly one of secretFile and secretEnv, to sign with")
	}
	return nil
}
