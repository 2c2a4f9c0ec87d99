"""All guessing at other people's folders, devices and clocks. It ends in the strict form that `edge.site` reads."""
