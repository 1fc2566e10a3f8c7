<?xml version="1.0" encoding="UTF-8"?>
<channel name="xfce4-terminal" version="1.0">
  <property name="font-name" type="string" value="DejaVu Sans Mono 11"/>
  <property name="color-background" type="string" value="#12161f"/>
  <property name="color-foreground" type="string" value="#e6e9f0"/>
  <property name="misc-default-geometry" type="string" value="100x28"/>
  <property name="misc-cursor-blinks" type="bool" value="false"/>
  <property name="misc-show-unsafe-paste-dialog" type="bool" value="false"/>
  <property name="command-update-records" type="bool" value="false"/>
</channel>
