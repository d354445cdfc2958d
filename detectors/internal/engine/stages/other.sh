auditsift query -f - -o json --stage=
