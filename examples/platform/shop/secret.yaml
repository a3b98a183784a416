apiVersion: v1
kind: Secret
metadata:
    name: database
stringData:
    password: ENC[AES256_GCM,data:qHsILjm28znqq//TUbI/rKtURUSxvFAYKQ==,iv:1w+B5biEq+6AOBoxatjQsyZ1YmfQcWaCLe79HjaXyVg=,tag:lufc3vJhvSauAfa2qMVshQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBPcis0TlI5QWxvQTMvdVVK
            VjhmRkpjTlpmcVBFTWxpWUVMVlROOHRtN3lFClo3dUF6emhqSEVjOG1SMG56WlRI
            RUhpMXY4b2o1Szc3UTZvMTcwa21rZjAKLS0tIExna0E2R2dpVS83bXIrWnAwT2hO
            TGR0eVQyR29NenJqTWN0QUJNbnR1UkEKdQ8GV8Ei21RzduHf8cfolHTGChTiIvxf
            S7xkCPMMnKPQ02OTa0Wo6KJ/bubrT0fs9ABrgehYRZ3XLsPg0ji8fQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1vruh8m3x7lc5gse42kahwypdyva6zts5ygeqhh9zkrj876j0rftsm93zqp
    encrypted_regex: ^stringData$
    lastmodified: "2026-12-29T21:43:19Z"
    mac: ENC[AES256_GCM,data:LfGIHHJPJ8rh3EzzJvHGRNtBoIdn/TtJePJ+y6MXZPQT1nz1m3lVNM5B+i+EZkN5wsdU7VlzAa9lRXww0qlVeg0qiJjsQoG4YkIY4YCXqWhXMd1rSKbSJSlaIwzNW6b6zOIHbQFYRfgvd1yfbgERD6bZD9ErIi8gixss+shqz3c=,iv:OtlRTb7PD+bCNE0L5yoNGZJVE+46T+1GNeZsXpIiVFE=,tag:jDb/St6xUx2Iwzt4LBBAVg==,type:str]
    version: 3.13.1
